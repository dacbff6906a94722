"""Mail meets real SMTP servers: willing, refusing and silent ones."""

import socket
import socketserver
import threading
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from project import environment
from tenants.accounts import invitations, sign_in, team
from tenants.context import all_cities, city_context
from tenants.mail import send_queued_mail
from tenants.models import QueuedMail
from tenants.smtp import EmailBackend
from tests.support.admin import text_of
from tests.support.factories import ACTOR
from tests.support.mail_server import LOGIN, MailServer
from tests.support.people import make_member
from tests.support.processes import wait_for

GONE, HERE = "gone@astadt.example", "here@astadt.example"
MAILS = "/admin/tenants/queuedmail/"


@pytest.fixture
def use_url(settings):
    def use_url(url):
        settings.STADTTOR_SENDS_MAIL = True
        for name, value in environment.email(url).items():
            setattr(settings, name, value)

    return use_url


@pytest.fixture
def start_server(tmp_path, monkeypatch, use_url):
    with ExitStack() as stack:

        def start_server(prefix="smtp://", *arguments, **options):
            server = stack.enter_context(MailServer(tmp_path, *arguments, **options))
            monkeypatch.setenv("SSL_CERT_FILE", server.ca_file)
            use_url(f"{prefix}127.0.0.1:{server.port}")
            return server

        yield start_server


@pytest.fixture
def server(start_server):
    return start_server()


def invite(city, *addresses):
    with city_context(city):
        return [invitations.invite(address, "viewer", actor=ACTOR) for address in addresses]


def queued():
    with all_cities():
        return list(QueuedMail.objects.order_by("id"))


def send_after(**delay):
    with time_machine.travel(timezone.now() + timedelta(**delay)):
        send_queued_mail()


@pytest.mark.parametrize(("scheme", "tls"), [("smtp+tls", "starttls"), ("smtps", "implicit")])
def test_a_worker_delivers_an_invitation_over_tls(installation, tmp_path, scheme, tls):
    with MailServer(tmp_path, tls) as server:
        url = f"{scheme}://{LOGIN}@127.0.0.1:{server.port}"
        installation.environment |= {"EMAIL_URL": url, "SSL_CERT_FILE": server.ca_file}
        made = installation.json("createcity", "astadt", "--name", "Ölhafen", "--admin-email", HERE)
        installation.start("worker", "--workers", "1")
        [mail] = wait_for(lambda: server.mails, 90, "the mail")

    assert (mail["To"], mail.was_encrypted, mail.was_signed_in) == (HERE, True, True)
    assert "Ölhafen" in mail["Subject"]
    assert made["invitation_url"] in mail.get_content()


@pytest.mark.parametrize(
    ("url", "tls"),
    [
        ("smtps://mail.example:465", "implicit"),
        ("smtps://mail.example", "implicit"),
        ("smtp+ssl://mail.example:2465", "implicit"),
        ("smtp+tls://mail.example:465", "implicit"),
        ("smtp://mail.example:465", "implicit"),
        ("smtps://mail.example:587", "starttls"),
        ("smtp+tls://mail.example:2525", "starttls"),
        ("smtp://mail.example:25", None),
    ],
)
def test_a_standard_port_decides_how_tls_starts(url, tls):
    config = environment.email(url)
    uses = (config.get("EMAIL_USE_SSL", False), config.get("EMAIL_USE_TLS", False))
    assert uses == (tls == "implicit", tls == "starttls")


@pytest.mark.parametrize("url", ["mail.example:587", "smtp+tls://", "smtp+tls://user:sesame/1@mail.example:587"])
def test_an_unusable_url_says_what_to_write_and_keeps_the_password(url):
    with pytest.raises(ValueError, match="expected a URL such as") as refusal:
        environment.email(url)
    assert "sesame" not in str(refusal.value)


@pytest.mark.parametrize(
    ("prefix", "options", "cause"),
    [
        (f"smtp+tls://{LOGIN}@", {"tls": "starttls", "certified_name": "other.example"}, "certificate verify failed"),
        (f"smtps://{LOGIN}@", {"tls": "implicit", "certified_name": "other.example"}, "certificate verify failed"),
        (f"smtp+tls://{LOGIN}@", {}, "STARTTLS extension not supported"),
        ("smtp+tls://user:wrong@", {"tls": "starttls"}, "535"),
        ("smtp+tls://", {"tls": "starttls"}, "530"),
    ],
)
def test_a_fault_in_the_setup_sends_nothing_and_gives_nothing_up(city, start_server, prefix, options, cause):
    server = start_server(prefix, **options)
    invite(city, GONE, HERE)

    send_queued_mail()

    assert server.asked_for == []
    assert [(cause in mail.last_error, mail.is_refused) for mail in queued()] == [(True, False)] * 2


@contextmanager
def unhelpful_server(trickle):
    """Gives its port, and the list of connections that it got."""
    connections, is_over = [], threading.Event()

    def handle(connection, *_more):
        connections.append(connection)
        with suppress(OSError):
            while not is_over.wait(0.02):
                connection.sendall(trickle)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server.server_address[1], connections
        finally:
            is_over.set()
            server.shutdown()


@pytest.mark.parametrize(("scheme", "trickle"), [("smtp", b""), ("smtps", b""), ("smtp", b"220-wait\r\n")])
def test_a_server_that_never_answers_costs_one_wait_for_all_mail(city, settings, use_url, scheme, trickle):
    settings.EMAIL_TIMEOUT = 0.3
    invite(city, *(f"{number}@astadt.example" for number in range(5)))

    with unhelpful_server(trickle) as (port, connections):
        use_url(f"{scheme}://127.0.0.1:{port}")
        for _nudge in range(5):
            send_queued_mail()
        assert len(wait_for(lambda: connections)) == 1

    assert len({(mail.next_attempt_at, mail.last_error, mail.is_refused) for mail in queued()}) == 1


@pytest.mark.parametrize("use_ssl", [False, True])
def test_a_caller_can_cut_the_connection_off_before_tls_and_the_greeting(use_ssl):
    with unhelpful_server(b"") as (port, _connections):
        options = {"host": "127.0.0.1", "port": port, "use_ssl": use_ssl, "timeout": 5}
        backend = EmailBackend(on_connect=lambda connected: connected.shutdown(socket.SHUT_RD), **options)

        with pytest.raises(OSError, match=r"EOF|closed"):
            backend.open()


def test_the_servers_addresses_share_the_time_for_connecting(server, monkeypatch):
    addresses = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (f"127.0.0.{n}", server.port)) for n in (2, 3, 4, 1)]
    look_up, connect, allowed = socket.getaddrinfo, socket.create_connection, []
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *a, **k: addresses if host == "mail" else look_up(host, *a))
    monkeypatch.setattr(
        socket, "create_connection", lambda to, seconds: allowed.append(seconds) or connect(to, seconds)
    )

    with EmailBackend(host="mail", timeout=20) as backend:
        assert (allowed, backend.connection.sock.gettimeout()) == ([5] * 4, 20)


def test_mail_that_is_written_during_an_outage_shares_one_retry(city, settings, start_server, use_url):
    settings.EMAIL_TIMEOUT = 0.3
    addresses = [f"{number}@astadt.example" for number in range(5)]

    with unhelpful_server(b"") as (port, connections):
        use_url(f"smtp://127.0.0.1:{port}")
        for address in addresses:
            invite(city, address)
            send_queued_mail()
        assert len(wait_for(lambda: connections)) == 1

    assert len({(mail.next_attempt_at, mail.last_error) for mail in queued()}) == 1
    settings.EMAIL_TIMEOUT = 20
    server = start_server()
    send_after(seconds=61)
    assert sorted(mail["To"] for mail in server.mails) == addresses


def test_mail_goes_out_once_the_server_is_back(city, start_server, use_url):
    invite(city, GONE, HERE)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        use_url(f"smtp://127.0.0.1:{closed.getsockname()[1]}")
        send_queued_mail()
    server = start_server()

    send_after(minutes=2)

    assert (sorted(mail["To"] for mail in server.mails), queued()) == ([GONE, HERE], [])


def test_a_deferred_mail_waits_longer_each_time_and_holds_up_no_other(city, server):
    server.answers[GONE] = "450 Come back later"
    invite(city, GONE, HERE)

    waits = []
    for _ in range(9):
        with time_machine.travel(
            max(mail.next_attempt_at for mail in queued()) + timedelta(milliseconds=1), tick=False
        ):
            send_queued_mail()
            waits.append(round((queued()[0].next_attempt_at - timezone.now()) / timedelta(minutes=1)))

    assert waits[:2] + waits[-2:] == [1, 1, 60, 60]
    assert waits == sorted(waits)
    assert [mail["To"] for mail in server.mails] == [HERE]
    assert queued()[0].last_error == "450 Come back later"


@pytest.mark.parametrize("stage", ["answers", "data_answers"])
def test_a_mail_refused_for_good_is_given_up_and_the_city_can_clear_the_report(city, server, administrator, stage):
    getattr(server, stage)[GONE] = "550 No such user"
    invitation, _other = invite(city, GONE, HERE)

    send_queued_mail()
    send_after(hours=3)

    assert (server.asked_for, len(server.mails)) == ([GONE, HERE], 1)
    overview = text_of(administrator.get("/admin/"))
    assert ("refused 1 e-mail." in overview, "E-mails are waiting" in overview) == (True, False)
    assert "Refused by the mail server" in administrator.get(f"/admin/tenants/invitation/{invitation.pk}/change/").text
    administrator.post(f"{MAILS}{queued()[0].pk}/discard/")
    assert "refused" not in text_of(administrator.get("/admin/"))


def test_a_refused_mail_can_be_tried_again_but_a_waiting_one_is_not_the_citys_to_discard(city, server, administrator):
    server.answers[GONE] = "552 Mailbox full"
    invite(city, GONE)
    send_queued_mail()
    server.answers.clear()

    for page in ("retry", "discard"):
        administrator.post(f"{MAILS}{queued()[0].pk}/{page}/")
    send_queued_mail()

    assert [mail["To"] for mail in server.mails] == [GONE]


def test_mail_for_a_withdrawn_or_replaced_invitation_is_not_sent(city, server):
    withdrawn, _replaced, newest = invite(city, GONE, HERE, HERE)
    with city_context(city):
        team.withdraw_invitation(withdrawn, actor=ACTOR)

    send_queued_mail()

    [mail] = server.mails
    assert invitations.link(newest) in mail.get_content()


def test_mail_whose_link_has_expired_is_dropped(city, server):
    sign_in.request_password_reset(make_member(city).email)
    invite(city, HERE)

    send_after(hours=3)

    assert ([mail["To"] for mail in server.mails], queued()) == ([HERE], [])
