"""Receivers that answer oddly, or not at all."""

import gzip
import shutil
import socket
import ssl
import subprocess
import tracemalloc
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import trustme

from tests.support.processes import free_port
from tests.support.receiver import answer, hang
from tests.support.webhooks import deliveries_of, make_endpoint, publish_in, send_due
from webhooks.destinations.http import transport
from webhooks.destinations.http.addresses import check_url
from webhooks.destinations.http.profiles import PROFILES
from webhooks.destinations.http.tls import tls_context


def raw(start, again=b"", pause=0):
    """Writes `start`, then `again` until the sender hangs up."""

    def behave(handler):
        handler.wfile.write(start)
        while again and not handler.server.closing.wait(pause):
            handler.wfile.write(again)

    return behave


def then_close(behaviour):
    def behave(handler):
        behaviour(handler)
        handler.close_connection = True

    return behave


def send_one(city):
    """The status of a new event's delivery, and its only attempt."""
    publish_in(city)
    send_due()
    delivery = deliveries_of(city)[-1]
    [attempt] = delivery.attempts
    assert (delivery.next_attempt_at is not None) == (delivery.status == "pending")
    return delivery.status, attempt


def failure_at(city, url):
    make_endpoint(city, url)
    status, attempt = send_one(city)
    assert (status, attempt["response_status"]) == ("pending", None)
    return attempt["error"]


@pytest.fixture
def authority(settings, tmp_path):
    """A certificate authority in STADTTOR_CA_BUNDLE."""
    settings.STADTTOR_CA_BUNDLE = str(tmp_path / "roots.pem")
    made = trustme.CA()
    made.cert_pem.write_to_path(settings.STADTTOR_CA_BUNDLE)
    return made


def test_unknown_host(city, monkeypatch):
    def unknown(*arguments, **options):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    monkeypatch.setattr(socket, "create_connection", lambda *arguments: pytest.fail("connected"))

    assert failure_at(city, "https://unknown.example/hook") == "unknown_host"


def test_closed_port(city):
    assert failure_at(city, f"http://127.0.0.1:{free_port()}/") == "connection_refused"


@pytest.mark.parametrize("error", ["certificate_expired", "certificate_wrong_host", "certificate_untrusted"])
def test_bad_certificate(city, receivers, authority, error):
    certificates = {
        "certificate_expired": authority.issue_cert("127.0.0.1", not_after=datetime(2020, 1, 1, tzinfo=UTC)),
        "certificate_wrong_host": authority.issue_cert("other.example"),
        "certificate_untrusted": trustme.CA().issue_cert("127.0.0.1"),
    }
    receiver = receivers(certificate=certificates[error])

    assert failure_at(city, receiver.url) == error
    assert receiver.requests == []


@pytest.mark.parametrize(("sent", "error"), [(b"", "connection_closed"), (b"220 mail\r\n", "invalid_response")])
def test_an_answer_that_is_not_http(city, receivers, sent, error):
    receiver = receivers(then_close(raw(sent)))

    assert failure_at(city, receiver.url) == error
    assert len(receiver.requests) == 1


def test_the_ca_bundle_is_trusted_and_the_tls_connection_is_kept(city, receivers, authority):
    receiver = receivers(certificate=authority.issue_cert("127.0.0.1"))
    make_endpoint(city, receiver.url)

    assert [send_one(city)[0] for _ in range(3)] == ["succeeded"] * 3
    assert len({request.client_port for request in receiver.requests}) == 1


@pytest.mark.parametrize("code", [301, 302, 307])
def test_a_redirect_is_a_failure_and_is_not_followed(city, receivers, code):
    second = receivers()
    make_endpoint(city, receivers(answer(code, Location=second.url)).url)

    status, attempt = send_one(city)

    assert (status, attempt["response_status"], second.requests) == ("pending", code, [])


def test_any_2xx_succeeds_and_each_answer_goes_to_its_own_delivery(city, receiver):
    make_endpoint(city, receiver.url)
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </style.css>\r\n\r\n"
    receiver.script = [
        raw(b"HTTP/1.1 204 No Content\r\n\r\n"),
        answer(202),
        answer(200, b"<html>", Content_Type="text/html"),
        raw(hints + b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhints"),
        raw(b"HTTP/1.1 201 OK\r\nContent-Length: 0\r\n\r\nHTTP/1.1 500 Surplus\r\nContent-Length: 0\r\n\r\n"),
        answer(200, b"last"),
    ]

    results = [send_one(city) for _ in range(6)]

    assert {status for status, _attempt in results} == {"succeeded"}
    answers = [(attempt["response_status"], attempt["response_excerpt"]) for _status, attempt in results]
    assert answers == [(204, ""), (202, ""), (200, "<html>"), (200, "hints"), (201, ""), (200, "last")]
    assert len(receiver.requests) == 6


@pytest.mark.parametrize(
    ("behaviour", "excerpt"),
    [
        (answer(200, b"\x00\xff\xfe"), "\ufffd\ufffd"),
        (raw(b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 65536), "x" * 500),
        (raw(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nffffffff\r\n", b"x" * 65536), "x" * 500),
        (answer(200, gzip.compress(bytes(20_000_000), 1), Content_Encoding="gzip"), ""),
    ],
    ids=["binary", "endless", "endless chunk", "gzip"],
)
def test_any_body_gives_a_short_clean_excerpt_in_flat_memory(city, receivers, behaviour, excerpt):
    make_endpoint(city, receivers(behaviour).url)

    tracemalloc.start()
    try:
        status, attempt = send_one(city)
        _now, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert (status, attempt["response_excerpt"]) == ("succeeded", excerpt)
    assert peak < 10_000_000


def test_a_body_that_never_comes_does_not_undo_the_status(city, receivers):
    make_endpoint(city, receivers(raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n")).url)

    assert send_one(city)[0] == "succeeded"


@pytest.fixture
def short_deadline(monkeypatch):
    assert [profile.deadline for profile in PROFILES.values()] == [10, 30, 10]
    monkeypatch.setitem(PROFILES, "timestamped", replace(PROFILES["timestamped"], deadline=0.4))


@pytest.mark.parametrize(
    "behaviour",
    [hang, raw(b"HTTP/1.1 200 OK\r\nSlow: ", b"x", 0.05), raw(b"", b"HTTP/1.1 100 Continue\r\n\r\n", 0.05)],
    ids=["silence", "dripping", "endless continue"],
)
def test_an_attempt_ends_at_its_deadline(city, receivers, authority, short_deadline, behaviour):
    for certificate in (None, authority.issue_cert("127.0.0.1")):
        make_endpoint(city, receivers(behaviour, certificate).url)
    publish_in(city)

    send_due()

    attempts = [attempt for delivery in deliveries_of(city) for attempt in delivery.attempts]
    assert [(attempt["error"], 390 <= attempt["duration_ms"] < 10_000) for attempt in attempts] == [
        ("timeout", True)
    ] * 2


def test_a_silent_tls_handshake_ends_at_the_deadline(city, short_deadline):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert failure_at(city, f"https://127.0.0.1:{silent.getsockname()[1]}/") == "timeout"


def test_no_cookie_is_sent_and_a_closed_connection_wastes_no_attempt(city, receiver):
    make_endpoint(city, receiver.url)
    closes_as_it_is_taken_up = then_close(raw(b""))
    receiver.script = [then_close(answer(Set_Cookie="session=1")), answer(), closes_as_it_is_taken_up]

    assert [send_one(city)[0] for _ in range(3)] == ["succeeded"] * 3
    assert not [request for request in receiver.requests if "Cookie" in request.headers]


def test_proxy_variables_are_ignored(city, receivers, monkeypatch):
    proxy = receivers()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    make_endpoint(city, receivers().url)

    assert (send_one(city)[0], proxy.requests) == ("succeeded", [])


OK = b"HTTP/1.1 200 OK\r\n"
ODD_ANSWERS = {
    "many headers": OK + b"Set-Cookie: a=1\r\n" * 150 + b"Content-Length: 0\r\n\r\n",
    "a long header": OK + b"Policy: " + b"x" * 70_000 + b"\r\nContent-Length: 0\r\n\r\n",
    "the length twice": OK + b"Content-Length: 2\r\nContent-Length: 2\r\n\r\nok",
    "two lengths": OK + b"Content-Length: 0\r\nContent-Length: 2\r\n\r\nok",
    "a length that is none": OK + b"Content-Length: -2\r\n\r\nok",
    "a length and chunks": OK + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
    "broken lines": OK + b"No colon\r\nA space: 1\r\n folded\r\n\xfc\x00: \xff\rx\r\nContent-Length: 2\r\n\r\nok",
    "bare line feeds": b"\nHTTP/1.1 200\nContent-Length: 2\n\nok",
    "an unknown character set": OK + b"Content-Type: text/plain; charset=none\r\nContent-Length: 2\r\n\r\nok",
    "a character set in parts": OK + b"Content-Type: a/b; charset*=a; charset*0=b\r\nContent-Length: 2\r\n\r\nok",
    "a chunk of negative size": OK + b"Transfer-Encoding: chunked\r\n\r\n-5\r\nok",
    "half a character": OK + b"Content-Type: text/plain; charset=utf-7\r\nContent-Length: 5\r\n\r\n+2AA-",
}


@pytest.mark.parametrize("name", ODD_ANSWERS)
def test_the_status_decides_whatever_the_headers_and_the_next_request_is_not_confused(city, receiver, name):
    make_endpoint(city, receiver.url)
    receiver.script = [raw(ODD_ANSWERS[name]), answer(201)]

    results = [send_one(city) for _ in range(2)]

    assert [(status, attempt["response_status"]) for status, attempt in results] == [
        ("succeeded", 200),
        ("succeeded", 201),
    ]
    assert len(receiver.requests) == 2


@pytest.mark.parametrize(
    "behaviour",
    [
        raw(OK + (b"Padding: " + b"x" * 65_000 + b"\r\n") * 95 + b"\r\n"),
        raw(OK + b"Transfer-Encoding: chunked\r\n\r\n-1\r\n", b"x" * 65536),
    ],
    ids=["95 headers of 64 kB", "a chunk of negative size"],
)
def test_a_huge_answer_is_read_no_further_than_a_cap(receivers, behaviour):
    receiver = receivers(behaviour)

    tracemalloc.start()
    try:
        received = transport.post(receiver.url, {}, b"{}", 30)
        _now, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert received.status == 200
    assert peak < 2_000_000


@pytest.mark.parametrize(
    ("content_type", "encoding"),
    [("text/html; charset=ISO-8859-1", "latin-1"), ('text/plain;charset="utf-16"', "utf-16"), ("text/plain", "utf-8")],
)
def test_an_answer_is_read_in_the_character_set_that_it_names(city, receivers, content_type, encoding):
    make_endpoint(city, receivers(answer(400, "Ungültige Größe".encode(encoding), Content_Type=content_type)).url)

    assert send_one(city)[1]["response_excerpt"] == "Ungültige Größe"


def test_a_connection_that_has_idled_is_not_used_again(city, receiver, monkeypatch):
    """A firewall may have forgotten it, and would then swallow the request."""
    make_endpoint(city, receiver.url)
    send_one(city)
    forgotten = receiver.requests[0].client_port
    receiver.behaviour = lambda handler: (hang if handler.client_address[1] == forgotten else answer())(handler)
    monkeypatch.setattr(transport.pool, "idle_seconds", 0)

    send_one(city)

    assert [request.client_port == forgotten for request in receiver.requests] == [True, False]


def test_connections_are_not_shared_between_different_trusted_roots(receivers, authority, settings):
    receiver = receivers(certificate=authority.issue_cert("127.0.0.1"))
    assert transport.post(receiver.url, {}, b"{}", 30).status == 200

    settings.STADTTOR_CA_BUNDLE = ""

    assert transport.post(receiver.url, {}, b"{}", 30) == "certificate_untrusted"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl program")
def test_an_authority_made_with_plain_openssl_is_trusted(city, receivers, settings, tmp_path):
    """It lacks a key usage, which Python's default context demands from 3.13 on."""
    key, roots = tmp_path / "key.pem", tmp_path / "roots.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=Stadt"
    subprocess.run([*command.split(), "-keyout", key, "-out", roots], check=True, capture_output=True)
    settings.STADTTOR_CA_BUNDLE = str(roots)
    certificate = trustme.CA.from_pem(roots.read_bytes(), key.read_bytes()).issue_cert("127.0.0.1")
    make_endpoint(city, receivers(certificate=certificate).url)

    assert send_one(city)[0] == "succeeded"
    assert not tls_context(transport.default_tls()).verify_flags & ssl.VERIFY_X509_STRICT


@pytest.mark.parametrize("path", ["/hook?q=%22a%22&sig=%2fb%2B%7e", "//a/../b/./%41?", "/x;y=1?a=b=c&&d=(e)!*',:@/?"])
def test_a_url_is_sent_exactly_as_it_was_saved(receiver, path):
    lines = []
    receiver.behaviour = lambda handler: lines.append(handler.requestline) or answer()(handler)

    transport.post(check_url(f"http://127.0.0.1:{receiver.port}{path}"), {}, b"{}", 30)

    assert lines == [f"POST {path} HTTP/1.1"]
    assert receiver.requests[0].headers["Host"] == f"127.0.0.1:{receiver.port}"


@pytest.mark.parametrize(("character", "encoded"), [('"', "%22"), ("|", "%7C"), ("ü", "%C3%BC"), ("%", "%25")])
def test_what_cannot_be_sent_as_it_is_is_refused_on_saving_and_encoded_if_already_stored(
    vendor, receiver, character, encoded
):
    url = f"{receiver.url}?kept=%2f&odd={character}"

    response = vendor.post("webhook_endpoints", {"url": url})
    transport.post(url, {}, b"{}", 30)

    assert (response.status_code, f"as {encoded}." in response.content.decode()) == (400, True)
    assert receiver.requests[0].path == f"/hook?kept=%2f&odd={encoded}"


def test_the_host_header_leaves_out_only_the_schemes_own_port(receivers, authority, monkeypatch):
    receiver, connect = receivers(certificate=authority.issue_cert("127.0.0.1")), socket.create_connection
    monkeypatch.setattr(socket, "create_connection", lambda _to, seconds: connect(receiver.server_address, seconds))

    for port in (443, 80):
        transport.post(f"https://127.0.0.1:{port}/", {}, b"{}", 30)

    assert [request.headers["Host"] for request in receiver.requests] == ["127.0.0.1", "127.0.0.1:80"]


@pytest.mark.parametrize("value", ["a\r\nX-Other: b", "a\nb", "a\0b"])
def test_no_header_can_add_a_line_to_a_request(receiver, value):
    with pytest.raises(ValueError, match="control character"):
        transport.post(receiver.url, {"X-Note": value}, b"{}", 30)

    assert receiver.requests == []
