"""The client packages, as the product of docs/adopting.md uses them."""

import base64
import hmac
import json
import subprocess
import time
import timeit
from functools import partial

from stadttor_client import KeyChecker, verify_webhook
from tests.benchmarks.payloads import session
from tests.clients.support import Stadttor, output_of, product_beside
from tests.support.processes import ROOT

SECRET = "the secret of an endpoint"
_IN_NODE = """
import { verifyWebhook } from "./clients/javascript/index.js";
import { json } from "node:stream/consumers";
const { body, headers, secret, count } = await json(process.stdin);
const bytes = Buffer.from(body);
for (const isWarm of [false, true]) {
  const start = performance.now();
  for (let n = 0; n < count; n++) if (!(await verifyWebhook(bytes, headers, secret))) process.exit(1);
  if (isWarm) console.log((performance.now() - start) / count / 1000);
}
"""
_IN_PRODUCT = """
import json, timeit
from django.db import transaction
from django.test import Client
from stadttor_client.django.outbox import publish

city, key, count, data = json.loads({arguments!r})
client = Client(SERVER_NAME="127.0.0.1", HTTP_AUTHORIZATION=f"Bearer {{key}}")
assert client.get("/bikes").status_code == 200
view = timeit.timeit(lambda: client.get("/bikes"), number=200) / 200
with transaction.atomic():
    print(json.dumps([view, timeit.timeit(lambda: publish(city, "bike.rented", data), number=count) / count]))
"""


def signed_headers(body):
    now = str(int(time.time()))
    signature = base64.b64encode(hmac.digest(SECRET.encode(), f"evt_1.{now}.{body}".encode(), "sha256")).decode()
    return {"webhook-id": "evt_1", "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}


def verifying(bench):
    """Microseconds to verify a webhook of 500 bytes, and a batch of 1 MB."""

    def in_python(body, headers, count):
        assert verify_webhook(body.encode(), headers, SECRET)
        return timeit.timeit(partial(verify_webhook, body.encode(), headers, SECRET), number=count) / count

    def in_node(body, headers, count):
        given = json.dumps({"body": body, "headers": headers, "secret": SECRET, "count": count})
        command = ["node", "--input-type=module", "--eval", _IN_NODE]
        return float(subprocess.run(command, input=given, cwd=ROOT, capture_output=True, text=True, check=True).stdout)

    bodies = {json.dumps(session(size)): count for size, count in ((500, 2000), (1_000_000, 50))}
    for name, verify in (("Python", in_python), ("JavaScript", in_node)):
        cases = {f"{count}": partial(verify, body, signed_headers(body), count) for body, count in bodies.items()}
        bench.report(name, " and ".join(f"{seconds * 1e6:,.0f} µs" for seconds in bench.medians(**cases).values()))


def python(bench):
    """One caller's key checks; then the outbox, in PostgreSQL, and the relay, start-up included. One run."""
    for database in bench.databases:
        (folder := bench.folder / f"product-{database}").mkdir()
        with bench.installation(database) as installation:
            stadttor = Stadttor(installation)
            city = stadttor.new_city(rate_limit_override=10**6)
            key, checker = stadttor.new_key(city)["key"], KeyChecker(stadttor.url, stadttor.key)
            check = partial(checker.check, key, scopes=["read:bikes"], client_address="127.0.0.1")
            bench.report(f"KeyChecker.check, {database}", f"{min(timeit.repeat(check, number=200)) * 5:.2f} ms")
            with product_beside(stadttor, folder) as product:
                for events, size in ((10_000, 500), (100_000, 500), (5_000, 50_000)):
                    count = int(events * bench.scale)
                    view, result = _through_outbox(product, city, key, count, session(size))
                    bench.report(f"{count:,} events of {size:,} bytes, {database}", result)
            bench.report(f"A DRF view with the key check and a query, {database}", f"{view * 1000:.2f} ms")


def _through_outbox(product, city, key, count, data):
    script = _IN_PRODUCT.format(arguments=json.dumps([city, key, count, data]))
    view, publishing = json.loads(output_of(product.run("shell", "--no-imports", "-c", script)))
    start = time.perf_counter()
    assert output_of(product.run("stadttor_relay", "--once")) == f"Sent {count}.\n"
    return view, f"publish() {publishing * 1000:.2f} ms, relay {count / (time.perf_counter() - start):,.0f}/s"


BENCHMARKS = [verifying, python]
