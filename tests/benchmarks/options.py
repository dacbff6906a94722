"""How fast a backlog drains with each of an endpoint's options."""

import json
import logging
import time
from functools import partial
from itertools import count

import trustme

from tests.benchmarks.harness import cpu_seconds
from tests.benchmarks.nginx import Nginx
from tests.support.credentials import auth_at, pem_of
from tests.support.egress import Proxy
from tests.support.mail_server import LOGIN, MailServer
from tests.support.processes import wait_for

CASES = {
    "ordered": (20_000, {"ordered": True}),
    "batches of 100": (200_000, {"batch_size": 100}),
    "ordered, batches of 100": (200_000, {"ordered": True, "batch_size": 100}),
}


def events_per_second(bench, nginx, database, events, options):
    """No event has a feed position at the start, so an ordered endpoint's figure includes assigning them."""
    events = int(events * bench.scale)
    with bench.installation(database, STADTTOR_CA_BUNDLE=nginx.ca_bundle) as product:
        product.call("options_steps.add_backlog", nginx.urls("fast")[0], options, events)
        nginx.forget()
        product.start("worker")
        arrivals = nginx.arrivals(events // options.get("batch_size", 1))
        wait_for(lambda: product.call("product.statuses") == {"succeeded": events}, what="the log")
        arrivals += nginx.further_arrivals()  # a batch need not be full
        times = [at for at, _id in arrivals]
        return events * (1 - 1 / len(times)) / (max(times) - min(times))


def one_endpoint(bench):
    """Events of 500 bytes a second to one endpoint, over HTTPS."""
    with Nginx(bench.folder, 1) as nginx:
        for database in bench.databases:
            runs = {name: partial(events_per_second, bench, nginx, database, *case) for name, case in CASES.items()}
            for name, rate in bench.medians(**runs).items():
                bench.report(f"{name}, {database}", f"{rate:,.0f}/s")


_DEMANDING_RECEIVERS = """
    ssl_verify_client optional_no_ca;
    location /token { access_log off; return 200 '{"access_token": "t0ken", "token_type": "Bearer"}'; }
    location /oauth2 { if ($http_authorization != "Bearer t0ken") { return 401; } return 204; }
    location /mutual { if ($ssl_client_verify = NONE) { return 403; } return 204; }
    location /chat { return 200 ok; }
"""
_cities = (f"city-{n}" for n in count())


def _cases(nginx):
    """The path and the options of each. The filter has as many entries as allowed, and lets every event pass."""
    template = {"id": "{{id}}", "text": "{{type}} in {{city}}", "note": "{{data.note}}"}
    template |= {f"value_{n}": f"{{{{data.field_{n}}}}}" for n in range(8)}
    return {
        "no option": ("fast", {}),
        "filter": ("fast", {"filter": {f"data.field_{n}": {"exists": n < 8} for n in range(20)}}),
        "template": ("fast", {"template": json.dumps(template)}),
        "cloudevents": ("fast", {"profile": "cloudevents"}),
        "OAuth2": ("oauth2", {"auth": auth_at(nginx.urls("token")[0])}),
        "mutual TLS": ("mutual", {"client_certificate": pem_of(trustme.CA().issue_cert("sender.example"))}),
    }


def _drain(product, worker, nginx, urls, options, events, size, requests):
    """Deliveries a second, and the processor's microseconds for each in the publisher and in the worker."""
    nginx.forget()
    before, deliveries = cpu_seconds(worker), events * len(urls)
    publishing = product.call("options_steps.publish_to_new_city", next(_cities), urls, options, events, size)
    times = [at for at, _id in nginx.arrivals(requests, 120)]
    rate = deliveries * (1 - 1 / requests) / (max(times) - min(times))
    return rate, publishing / deliveries * 1e6, (cpu_seconds(worker) - before) / deliveries * 1e6


def each_option(bench):
    """Deliveries a second, and processor time for each in publishing and in sending; with 500 bytes and with 50 KB.

    A chat gets only a few messages a minute, so 50 chats get one message each.
    """
    sizes = {500: max(100, int(20_000 * bench.scale)), 50_000: max(100, int(3_000 * bench.scale))}
    with Nginx(bench.folder, 1, more=_DEMANDING_RECEIVERS) as nginx:
        for database in bench.databases:
            with bench.installation(database, STADTTOR_CA_BUNDLE=nginx.ca_bundle) as product:
                product.call("product.add_city", "first", [])

                def measure(name, worker, path, options, in_message=0, product=product, database=database):
                    urls, runs = nginx.urls(path) * (50 if in_message else 1), {}
                    for size, events in sizes.items():
                        amounts = (in_message, size, len(urls)) if in_message else (events, size, events)
                        runs[str(size)] = partial(_drain, product, worker, nginx, urls, options, *amounts)
                    results = ("{:,.0f}/s, {:,.0f} and {:,.0f} µs".format(*r) for r in bench.medians(**runs).values())
                    wait_for(lambda: product.call("product.statuses").keys() == {"succeeded"}, what="the log")
                    bench.report(f"{name}, {database}", "; ".join(results))

                worker = _warm_worker(product, nginx)
                for name, case in _cases(nginx).items():
                    measure(name, worker, *case)
                for kind, in_message in (("teams", 10), ("slack", 5)):
                    measure(kind, worker, "chat", {"kind": kind, "language": "de"}, in_message)
                product.kill(worker)
                proxy = Proxy(bench.folder).start()
                try:
                    measure("proxy", _warm_worker(product, nginx, STADTTOR_EGRESS_PROXY=proxy.url), "fast", {})
                finally:
                    proxy.stop()


def mail(bench):
    """The worker's processor time for a mail over STARTTLS, with 20 addresses. Each gets only one mail a minute."""
    cases = {"1 event of 500 bytes": (1, 500), "500 of 500 bytes": (500, 500), "18 of 50 KB": (18, 50_000)}
    logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd warns of its own code at each login
    with MailServer(bench.folder, "starttls") as server:
        settings = {"EMAIL_URL": f"smtp+tls://{LOGIN}@127.0.0.1:{server.port}", "SSL_CERT_FILE": server.ca_file}
        for database in bench.databases:
            with bench.installation(database, **settings) as product:
                product.call("product.add_city", "first", [])
                for name, case in cases.items():
                    bench.report(f"{name}, {database}", _send_mails(product, server, *case))


def _send_mails(product, server, events, size):
    """The requests to confirm go out first, and do not count."""
    slug = next(_cities)
    addresses = [f"office-{n}@{slug}.example" for n in range(20)]
    server.mails.clear()
    product.call("options_steps.add_mailboxes", slug, addresses)
    worker = product.start("worker")
    wait_for(lambda: len(server.mails) == len(addresses), 120, "the requests to confirm")
    product.call("options_steps.confirm_mailboxes", slug)
    before = cpu_seconds(worker)
    product.call("options_steps.publish_to_city", slug, events, size)
    wait_for(lambda: time.sleep(1) or product.call("product.statuses").keys() == {"succeeded"}, 600, "the mails")
    seconds, mails = cpu_seconds(worker) - before, len(server.mails) - len(addresses)
    product.kill(worker)
    return f"{mails} mails, {seconds / mails * 1000:,.0f} ms each"


def _warm_worker(product, nginx, **settings):
    worker = product.start("worker", **settings)
    product.call("options_steps.publish_to_new_city", next(_cities), nginx.urls("fast"), {}, 100, 500)
    nginx.arrivals(100, 120)
    return worker


BENCHMARKS = [one_endpoint, each_option, mail]
