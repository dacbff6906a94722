"""`importdata` for an operator with many customers."""

import json
import secrets

from tests.benchmarks.portability import publisher, watch

CITIES = 10_000


def lines(cities):
    for number in range(cities):
        slug = f"imported-{number}"
        yield {"object": "city", "slug": slug, "name": f"City {number}"}
        for name in ("Billing", "Mobility app", "Open data"):
            owner = {"city": slug, "application": name}
            yield {"object": "application", "city": slug, "name": name}
            yield {"object": "api_key", **owner, "scopes": ["read:charging"], "key": secrets.token_hex(20)}
            url, secret = f"https://{slug}.example.org/{secrets.token_hex(8)}", secrets.token_hex(16)
            yield {"object": "webhook_endpoint", **owner, "url": url, "events": ["session.*"], "secret": secret}


def importdata(bench):
    """10,000 cities, each with three applications that have a key and an endpoint, while another city publishes."""
    file = bench.folder / "cities.jsonl"
    with file.open("w") as output:
        output.writelines(f"{json.dumps(line)}\n" for line in lines(int(CITIES * bench.scale)))
    for database in bench.databases:
        with bench.installation(database) as product:
            token = product.call("product.add_city", "healthy", ["http://127.0.0.1:9/never-called"])
            publish = publisher(product.listen("web").url, token)
            publish()
            for case in ("Import", "Repeat"):
                bench.report(f"{case}, {database}", measure(product.start("importdata", str(file)), publish))


def measure(process, publish):
    waits = []
    seconds, megabytes, p99 = watch(process, lambda: waits.append(publish()) or waits[-1])
    return f"{seconds:.1f} s, {megabytes:.0f} MB; other city p99 {p99:.0f} ms, longest {max(waits) * 1000:,.0f} ms"


BENCHMARKS = [importdata]
