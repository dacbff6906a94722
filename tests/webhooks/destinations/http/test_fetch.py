"""A request whose answer matters, such as one for a token."""

import pytest

from tests.support.receiver import _Handler, answer
from tests.webhooks.destinations.http.test_transport import raw, then_close
from webhooks.destinations.http.transport import fetch

HEAD = b"HTTP/1.1 200 OK\r\n"


@pytest.mark.parametrize(
    ("behaviour", "expected"),
    [
        (answer(200, b"x" * 100_000), b"x" * 100_000),
        (raw(HEAD + b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n"), b"ab"),
        (then_close(raw(HEAD + b"\r\nab")), b"ab"),
        (answer(200, b"x" * 100_001), "invalid_response"),
        (raw(HEAD + b"\r\n", b"x" * 10_000), "invalid_response"),
        (then_close(raw(HEAD + b"Content-Length: 5\r\n\r\nab")), "invalid_response"),
        (then_close(raw(HEAD + b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n")), "invalid_response"),
    ],
    ids=["whole", "chunked", "until closed", "too long", "endless", "cut short", "chunks cut short"],
)
def test_the_body_is_whole_or_it_is_a_failure(receivers, behaviour, expected):
    result = fetch("POST", receivers(behaviour).url, max_bytes=100_000)

    assert getattr(result, "body", result) == expected


def test_a_dripping_body_ends_at_the_deadline(receivers):
    assert fetch("POST", receivers(raw(HEAD + b"\r\n", b"x", 0.05)).url, seconds=0.5) == "timeout"


def test_a_get_follows_the_address_rule_and_no_redirect(receiver, monkeypatch, settings):
    monkeypatch.setattr(_Handler, "do_GET", answer(302, b"moved", Location=receiver.url), raising=False)

    assert fetch("GET", receiver.url)[:2] == (302, "moved")
    settings.STADTTOR_ALLOWED_NETWORKS = []
    assert fetch("GET", receiver.url) == "address_not_allowed"
