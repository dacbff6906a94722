"""A real `stadttor web` with one process."""

import io
import json
import os
import selectors
import socket
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
import requests
from django.conf import settings

from apikeys.api.authentication import SECONDS_A_CHECK_HOLDS
from apikeys.keys import revoke_key
from project.serving.gateway import MAX_WAITING
from tenants import changes
from tenants.cities import update_city
from tenants.context import city_context
from tests.support.factories import ACTOR, in_days, make_api
from tests.support.feeds import import_feed
from tests.support.people import make_member, signed_in
from tests.support.processes import members_of, wait_for
from tests.support.threads import uncommitted
from tests.support.webhooks import SESSION, VENDOR_SCOPES, publish_in
from webhooks.models import Event

EVENT = json.dumps({"type": "session.started", "data": SESSION}).encode()


@pytest.fixture
def web(processes):
    return processes.listen("web", "--workers", "1")


@pytest.fixture
def begin(web):
    """Sends a request's head and `body`, and leaves the socket open."""
    with ExitStack() as sockets:

        def begin(line, body=b"", **headers):
            sock = sockets.enter_context(socket.create_connection(("127.0.0.1", urlsplit(web.url).port), 60))
            lines = [
                f"{line} HTTP/1.1",
                "Host: 127.0.0.1",
                *(f"{k.replace('_', '-')}: {v}" for k, v in headers.items()),
            ]
            sock.sendall("\r\n".join([*lines, "", ""]).encode() + body)
            return sock

        yield begin


def bearer(api):
    return {"Authorization": f"Bearer {api.token}"}


def until_closed(sock):
    received = b""
    with suppress(ConnectionResetError):
        while chunk := sock.recv(65536):
            received += chunk
    return received.decode()


def answered(sockets):
    with selectors.DefaultSelector() as selector:
        for sock in sockets:
            selector.register(sock, selectors.EVENT_READ)
        return [key.fileobj for key, _events in selector.select(0)]


def session_of(city):
    return {settings.SESSION_COOKIE_NAME: signed_in(make_member(city)).session.session_key}


def events_of(city):
    with city_context(city):
        return Event.objects.count()


def test_stalled_uploads_are_cut_off_and_others_are_served_meanwhile(web, begin, city, vendor, other_city):
    form = {"Content_Type": "application/x-www-form-urlencoded"}
    long, others = b" " * 100_000, bearer(make_api(other_city, *VENDOR_SCOPES))
    stalled = {
        "401": [begin("POST /v1/events", body, Content_Length=200_000) for body in [b"{", long] * 8],
        "400": [
            *(begin("POST /admin/login/", body, Content_Length=200_000, **form) for body in [b"a=", long] * 8),
            *(begin("POST /v1/events", EVENT, Content_Length=999, **bearer(vendor)) for _ in range(8)),
            *(begin("POST /v1/events", EVENT + long, Content_Length=200_000, **bearer(vendor)) for _ in range(4)),
            begin("POST /v1/events", b"1\r\n{\r\n", Transfer_Encoding="chunked", **bearer(vendor)),
        ],
    }

    assert requests.post(f"{web.url}/v1/events", EVENT, headers=others).status_code == 201
    assert requests.get(f"{web.url}/admin/login/").status_code == 200
    assert answered([*stalled["401"], *stalled["400"]]) == []

    answers = {status: [until_closed(sock) for sock in sockets] for status, sockets in stalled.items()}
    assert [{text.split()[1] for text in texts} for texts in answers.values()] == [{"401"}, {"400"}]
    assert all("The body arrived too slowly." in text for text in answers["400"][16:])
    assert events_of(city) == 0


@pytest.mark.parametrize(
    "framing", ["Content-Length: 999\r\n\r\n", f"Transfer-Encoding: chunked\r\n\r\n{len(EVENT):x}\r\n"]
)
def test_a_body_that_breaks_off_changes_nothing(processes, city, vendor, framing):
    web = processes.listen("web", "--workers", "1", STADTTOR_LOG_LEVEL="info")
    head = f"POST /v1/events HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {vendor.token}\r\n"

    with socket.create_connection(("127.0.0.1", urlsplit(web.url).port)) as sock:
        sock.sendall(f"{head}{framing}".encode() + EVENT + b"\r\n")
        requests.get(f"{web.url}/healthz")

    wait_for(lambda: '"status": 400' in web.log.read_text())
    assert events_of(city) == 0


@pytest.mark.parametrize("padding", [0, 3_000_000])
def test_a_body_may_be_chunked_and_long(web, vendor, padding):
    body = [EVENT[:9], *[b" " * 1000] * (padding // 1000), EVENT[9:]]

    for sent in (iter(body), b"".join(body)):
        assert requests.post(f"{web.url}/v1/events", sent, headers=bearer(vendor)).json()["data"] == SESSION


def test_keys_that_are_checked_together_each_get_their_own_answer(web, city, other_city):
    apis = [make_api(one) for one in (city, other_city) * 3]
    expected = {api.token: api.get("me").json()["key"]["id"] for api in apis}
    with city_context(city):
        revoke_key(apis[0].key, actor=ACTOR)
    expected |= {apis[0].token: 401, "nonsense": 401}

    def ask(token):
        answer = requests.get(f"{web.url}/v1/me", headers={"Authorization": f"Bearer {token}"})
        return answer.json()["key"]["id"] if answer.ok else answer.status_code

    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(ask, [*expected] * 20)) == [*expected.values()] * 20


def test_a_revocation_holds_for_the_next_request_and_for_one_that_was_waiting(web, begin, city, vendor):
    waiting = begin("POST /v1/events", EVENT[:9], Content_Length=len(EVENT), **bearer(vendor))
    assert requests.get(f"{web.url}/v1/me", headers=bearer(vendor)).status_code == 200

    with city_context(city):
        revoke_key(vendor.key, actor=ACTOR)

    assert requests.get(f"{web.url}/v1/me", headers=bearer(vendor)).status_code == 401
    time.sleep(SECONDS_A_CHECK_HOLDS)
    waiting.sendall(EVENT[9:])
    assert (waiting.recv(12), events_of(city)) == (b"HTTP/1.1 401", 0)


def test_a_header_that_is_not_ascii_is_not_taken_for_a_missing_one(web, vendor):
    answer = requests.post(f"{web.url}/v1/events", EVENT, headers={**bearer(vendor), "Idempotency-Key": "Größe"})

    assert (answer.status_code, "Idempotency-Key" in answer.text) == (400, True)


@pytest.mark.postgresql
def test_a_city_whose_requests_hang_gets_503_and_holds_up_no_other(web, begin, city, other_city):
    import_feed(city)
    ride = {"trip": "out", "date": str(in_days(3).date()), "from_stop": "A", "to_stop": "C", "phone": "+4915112345678"}
    body, keys = json.dumps(ride).encode(), [make_api(city, "write:bookings") for _ in range(10)]
    cookies = session_of(city)

    def book(count):
        return [
            begin("POST /v1/bookings", body, Content_Length=len(body), **bearer(keys[n % 10])) for n in range(count)
        ]

    def hold_the_city():
        with city_context(city):
            changes.lock_city()

    with uncommitted(hold_the_city):
        hanging = book(20)
        assert requests.get(f"{web.url}/v1/me", headers=bearer(make_api(other_city))).status_code == 200
        assert requests.get(f"{web.url}/healthz").status_code == 200
        assert answered(hanging) == []

        hanging += book(MAX_WAITING)
        refusal = wait_for(lambda: answered(hanging))[0].recv(65536, socket.MSG_PEEK).decode().lower()
        page = requests.get(f"{web.url}/admin/city/{city.slug}/", cookies=cookies, headers={"Accept-Language": "de"})
        wait_for(lambda: len(answered(hanging)) > 20)
        assert {sock.recv(12)[-3:] for sock in answered(hanging)} == {b"503"}

    assert all(part in refusal for part in ("retry-after: 5", "x-request-id: req_", '"code":"unavailable"'))
    assert (page.status_code, "Es wurde nichts geändert" in page.text) == (503, True)
    assert f"{MAX_WAITING} requests of {city.slug} are waiting" in web.log.read_text()


def test_bodies_of_countless_values_are_refused_without_being_parsed(web, city):
    api = make_api(city, *VENDOR_SCOPES)
    requests.post(f"{web.url}/v1/events", EVENT, headers=bearer(api))
    process, body = members_of(web)[-1], b'{"events": [' + b"0.1," * 2_000_000 + b"1]}"
    sizes = [process.memory_info().rss]

    with ThreadPoolExecutor(12) as threads:
        sent = [
            threads.submit(requests.post, f"{web.url}/v1/events/batch", body, headers=bearer(api)) for _ in range(12)
        ]
        wait_for(lambda: sizes.append(process.memory_info().rss) or all(s.done() for s in sent), 90)

    assert {one.result().status_code for one in sent} == {413}
    assert max(sizes) - sizes[0] < 150_000_000


def test_a_key_over_its_limit_is_refused_without_its_body_being_read(web, begin, city):
    update_city(city, rate_limit_override=1, actor=ACTOR)
    key = bearer(make_api(city, *VENDOR_SCOPES))

    requests.get(f"{web.url}/v1/me", headers=key)
    unfinished = [begin("POST /v1/events", b"0.1," * 50_000, Content_Length=8_000_000, **key) for _ in range(3)]

    # Reading gives 400, which one of them may get if a new minute has begun.
    assert sorted(sock.recv(12)[-3:] for sock in unfinished)[1:] == [b"429", b"429"]


def test_a_long_download_arrives_whole_and_leaves_no_file(processes, city, tmp_path):
    (folder := tmp_path / "downloads").mkdir()
    web = processes.listen("web", "--workers", "1", TMPDIR=str(folder))
    for _ in range(12):
        publish_in(city, data={**SESSION, "noise": os.urandom(120_000).hex()})
    cookies = {**session_of(city), "csrftoken": "a" * 32}
    url = f"{web.url}/admin/city/{city.slug}/tenants/municipality/{city.pk}/download/"

    download = requests.post(url, {"csrfmiddlewaretoken": "a" * 32}, cookies=cookies)

    assert int(download.headers["Content-Length"]) == len(download.content) > 1_200_000
    assert zipfile.ZipFile(io.BytesIO(download.content)).testzip() is None
    wait_for(lambda: not list(folder.glob("stadttor-download-*")))


@pytest.mark.parametrize("slug", ["{other}", "unknown-{n}"])
def test_staff_cannot_take_the_threads_of_a_city_that_is_not_theirs(web, begin, city, other_city, slug):
    [(name, session)] = session_of(city).items()
    others = bearer(make_api(other_city))
    form = {"Content_Type": "application/x-www-form-urlencoded", "Content_Length": 200_000}
    requests.get(f"{web.url}/admin/", cookies={name: session})

    paths = [f"/admin/city/{slug.format(other=other_city.slug, n=n)}/login/" for n in range(8)]
    stalled = [begin(f"POST {path}", b" " * 100_000, Cookie=f"{name}={session}", **form) for path in paths]

    assert {requests.get(f"{web.url}/v1/me", headers=others).status_code for _ in range(5)} == {200}
    assert answered(stalled) == []


def test_an_upload_after_the_session_has_ended_leads_to_the_sign_in_and_back(web, city):
    path = f"/admin/city/{city.slug}/transit/feedupload/add/"
    headers = {"Content-Type": "multipart/form-data; boundary=x", "Cookie": f"{settings.SESSION_COOKIE_NAME}=ended123"}

    with closing(HTTPConnection(urlsplit(web.url).netloc, timeout=60)) as browser:
        browser.request("POST", path, b" " * 30_000_000, headers)
        answer = browser.getresponse()

    assert (answer.status, answer.headers["Location"]) == (302, f"/admin/login/?next={path}")


def test_long_pages_that_nobody_reads_are_not_kept_in_memory(web, begin, city, vendor):
    for _ in range(20):
        publish_in(city, data={**SESSION, "noise": os.urandom(120_000).hex()})
    page = requests.get(f"{web.url}/v1/events", headers=bearer(vendor))
    before = members_of(web)[-1].memory_info().rss

    for _ in range(40):
        assert begin("GET /v1/events", **bearer(vendor)).recv(12) == b"HTTP/1.1 200"

    assert len(page.json()["data"]) == 20
    assert members_of(web)[-1].memory_info().rss - before < 40 * len(page.content) / 2


def test_a_long_page_arrives_without_a_temporary_folder(processes, city, vendor, tmp_path):
    (folder := tmp_path / "downloads").mkdir()
    web = processes.listen("web", "--workers", "1", TMPDIR=str(folder))
    for _ in range(5):
        publish_in(city, data={**SESSION, "noise": os.urandom(120_000).hex()})
    page = requests.get(f"{web.url}/v1/events", headers=bearer(vendor))
    folder.rename(tmp_path / "gone")

    assert requests.get(f"{web.url}/v1/events", headers=bearer(vendor)).json()["data"] == page.json()["data"]
