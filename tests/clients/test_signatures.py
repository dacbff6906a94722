"""The server and both clients against the shared vectors, and against each other."""

import json
import shutil
import subprocess
from uuid import uuid4

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from stadttor_client import verify_webhook
from tests.support.processes import ROOT
from webhooks.destinations.http.profiles import PROFILES, Secret, Signing
from webhooks.destinations.interface import Message

VECTORS = json.loads((ROOT / "clients/test-vectors.json").read_bytes())
NOW = VECTORS["now"]
OWN_HEADERS = ("Stadttor-Signature", "X-Signature")

# Answers one call a line, after checking that every way to pass the body and the headers gives the same result.
NODE = """
import { createInterface } from "node:readline";
import { verifyWebhook } from "./index.js";

for await (const line of createInterface({ input: process.stdin })) {
  const { body, header, secret, now, tolerance } = JSON.parse(line);
  const bodies = [body], headers = [header], results = new Set();
  if (typeof body === "string") {
    bodies.push(Buffer.from(`ab${body}`).subarray(2), await new Response(body).arrayBuffer());
  }
  if (header && typeof header === "object") headers.push(new Headers(header));
  const options = { now: new Date(now * 1000), toleranceSeconds: tolerance };
  for (const one of bodies) {
    for (const other of headers) results.add(await verifyWebhook(one, other, secret, options).catch(String));
  }
  console.log(JSON.stringify([...results]));
}
"""


@pytest.fixture(scope="module", params=["python", "javascript"])
def verify(request):
    if request.param == "python":
        yield lambda *arguments, now=NOW, **options: verify_webhook(*arguments, now=now, **options)
        return
    if not shutil.which("node"):
        pytest.skip("needs node")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        ["node", "--input-type=module", "-e", NODE], cwd=ROOT / "clients/javascript", **pipes
    ) as node:

        def in_node(body, header, secret, **options):
            call = {"body": body, "header": header, "secret": secret, "now": NOW, **options}
            print(json.dumps(call), file=node.stdin, flush=True)
            [result] = json.loads(node.stdout.readline())
            if str(result).startswith("TypeError"):
                raise TypeError(result)
            return result

        yield in_node


def each(kind):
    return pytest.mark.parametrize("vector", VECTORS[kind], ids=lambda vector: vector["name"])


def forms_of(headers):
    return [headers, *(headers[name] for name in OWN_HEADERS if name in headers)]


def signed_by_the_server(profile, body, secrets, id="evt_1"):
    message = Message(id, "session.started", True, "", uuid4(), "{}")
    return PROFILES[profile].headers(message, body.encode(), Signing("Stadttor", [*map(Secret, secrets)], NOW))


@each("genuine")
def test_the_server_signs_as_the_vector_says(vector):
    headers = vector["headers"]

    made = signed_by_the_server(vector["profile"], vector["body"], vector["secrets"], headers["webhook-id"])

    assert headers.items() <= made.items()


def test_every_profile_has_a_vector():
    assert {vector["profile"] for vector in VECTORS["genuine"]} == PROFILES.keys()


@each("genuine")
def test_a_genuine_webhook_passes_only_with_its_secret_and_its_body(verify, vector):
    body, secret = vector["body"], vector["secrets"][-1]

    for header in forms_of(vector["headers"]):
        assert verify(body, header, secret) is True
        assert verify(body, header, ["another secret", secret]) is True
        assert verify(body, header, ["another secret", secret + "x"]) is False
        assert verify(body + "\n", header, secret) is False
    assert verify(body, {name.upper(): text for name, text in vector["headers"].items()}, vector["secrets"][0]) is True


@each("forged")
def test_a_forged_webhook_is_refused(verify, vector):
    assert verify(vector["body"], vector["header"], vector["secret"]) is False


def test_the_signed_time_may_be_five_minutes_off_in_either_direction(verify):
    vector = VECTORS["genuine"][0]

    for header in forms_of(vector["headers"]):
        call = (vector["body"], header, vector["secrets"])
        assert [verify(*call, now=NOW + off) for off in (-301, -300, 300, 301)] == [False, True, True, False]
        assert [verify(*call, now=NOW + off, tolerance=10) for off in (10, 11)] == [True, False]


@pytest.mark.parametrize("secret", [None, "", [], [""], ["a secret", None]])
def test_an_unset_secret_is_an_error_and_not_an_empty_key(verify, secret):
    with pytest.raises(TypeError, match="secret is missing"):
        verify("{}", "", secret)


def test_a_parsed_body_is_an_error_that_says_so(verify):
    with pytest.raises(TypeError, match="before anything parses it"):
        verify({"id": "evt_1"}, "", "a secret")


@settings(max_examples=60)
@given(
    profile=st.sampled_from(sorted(PROFILES)),
    secret=st.text(min_size=8, max_size=80) | st.text("AQg+/=\n_", min_size=2, max_size=9).map("whsec_".__add__),
    text=st.text(),
)
@example("simple", "whsec_QUJD=", "")
@example("simple", "whsec_QUJD====", "")
@example("simple", "whsec_QUJD\n", "")
@example("simple", "whsec_QR==", "")
def test_the_clients_accept_whatever_the_server_signs(verify, profile, secret, text):
    body = json.dumps({"text": text}, ensure_ascii=False)

    assert {verify(body, form, secret) for form in forms_of(signed_by_the_server(profile, body, [secret]))} == {True}


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["t=", "v1=", "sha256=", ",", str(NOW), "9" * 5000, "\ud800", "٣"]) | st.text()))
def test_no_header_raises_an_error(verify, parts):
    assert verify("{}", "".join(parts), "a secret") is False
