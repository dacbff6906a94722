"""OAuth2 and certificates in an endpoint's form."""

import ssl
from datetime import timedelta

import pytest
import time_machine
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs7, pkcs12
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from tenants.admin.display import admin_url
from tests.support.admin import attention_of, entries_of, errors_of, reloaded, text_of
from tests.support.credentials import CLIENT_ID, CLIENT_SECRET, Mutual, TokenServer, auth_at, pem_of, root_of
from tests.support.factories import in_days
from tests.support.people import make_member, signed_in
from tests.support.webhooks import make_endpoint, publish_in, send_due, statuses_of

URL = "https://127.0.0.1/hook"
PEM, DER = serialization.Encoding.PEM, serialization.Encoding.DER
AUTHORITY = trustme.CA()
OURS = pem_of(AUTHORITY.issue_cert("stadt.example"))


def file(content):
    return SimpleUploadedFile("file", content if isinstance(content, bytes) else content.encode())


def as_pkcs12(password):
    key = serialization.load_pem_private_key(OURS["private_key"].encode(), None)
    certificate = x509.load_pem_x509_certificate(OURS["certificate"].encode())
    lock = serialization.BestAvailableEncryption(password.encode())
    return pkcs12.serialize_key_and_certificates(b"stadt", key, certificate, None, lock)


def key_as(encoding, password=""):
    key = serialization.load_pem_private_key(OURS["private_key"].encode(), None)
    lock = serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    return key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, lock)


def change(client, endpoint, without=(), **changes):
    """Opens the form and sends it, with only these entries touched."""
    entries = entries_of(client.get(edit := admin_url(endpoint, "edit"))) | changes
    return client.post(edit, {name: value for name, value in entries.items() if name not in without}, follow=True)


@pytest.fixture
def equipped(city):
    credentials = {"auth": auth_at(f"{URL}/token"), "client_certificate": OURS, "ca_certificate": root_of(AUTHORITY)}
    return make_endpoint(city, URL, **credentials)


def test_a_token_a_pkcs12_file_and_a_root_from_the_form_get_an_event_through(city, administrator, receivers):
    tokens = TokenServer()
    endpoint = make_endpoint(city, receivers(tokens.guard, certificate=Mutual(AUTHORITY)).url)
    login = {"auth": "on", "token_url": receivers(tokens).url, "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
    files = {"client_certificate": file(as_pkcs12(" geheim ä")), "ca_certificate": file(root_of(AUTHORITY))}

    change(administrator, endpoint, **login, **files, certificate_password=" geheim ä")
    publish_in(city)
    send_due()

    assert statuses_of(city) == ["succeeded"]


@pytest.mark.parametrize(
    "files",
    [
        {"client_certificate": OURS["private_key"] + OURS["certificate"]},
        {"client_certificate": OURS["certificate"], "private_key": OURS["private_key"]},
        {"client_certificate": ssl.PEM_cert_to_DER_cert(OURS["certificate"]), "private_key": OURS["private_key"]},
        {
            "client_certificate": "\ufeff"
            + (OURS["certificate"] + "Schlüssel\0\n" + OURS["private_key"]).replace("\n", "\r\n")
        },
    ],
    ids=["one file", "two files", "DER", "saved on Windows"],
)
def test_certificates_are_taken_as_people_have_them(city, administrator, files):
    endpoint = make_endpoint(city, URL)
    root = file(ssl.PEM_cert_to_DER_cert(root_of(AUTHORITY)))
    change(administrator, endpoint, ca_certificate=root, **{name: file(content) for name, content in files.items()})

    assert reloaded(endpoint).client_certificate["certificate"] == OURS["certificate"]
    assert reloaded(endpoint).ca_certificate == root_of(AUTHORITY)


@pytest.mark.parametrize(
    "files",
    [
        {"client_certificate": OURS["certificate"], "private_key": key_as(PEM, "Grüße")},
        {"client_certificate": OURS["certificate"], "private_key": key_as(DER, "Grüße")},
        {"client_certificate": OURS["certificate"].encode() + key_as(PEM, "Grüße")},
        {"client_certificate": as_pkcs12("Grüße"), "private_key": OURS["private_key"]},
    ],
    ids=["PEM", "DER", "one file", "PKCS#12 and its key"],
)
def test_the_password_opens_a_locked_key(city, administrator, files):
    endpoint = make_endpoint(city, URL)
    change(administrator, endpoint, certificate_password="Grüße", **{name: file(one) for name, one in files.items()})

    assert reloaded(endpoint).client_certificate["private_key"] == key_as(PEM).decode()


@pytest.mark.parametrize(("encoding", "label"), [(PEM, b"PKCS7"), (PEM, b"CERTIFICATE"), (DER, b"")])
def test_a_chain_as_a_windows_authority_hands_it_out_gives_the_roots(city, administrator, encoding, label):
    endpoint = make_endpoint(city, URL)
    chain = pkcs7.serialize_certificates(x509.load_pem_x509_certificates(root_of(AUTHORITY).encode()), encoding)
    change(administrator, endpoint, ca_certificate=file(chain.replace(b"PKCS7-", label + b"-")))

    assert reloaded(endpoint).ca_certificate == root_of(AUTHORITY)


@pytest.mark.parametrize("label", [b"PKCS7", b"CERTIFICATE"])
@pytest.mark.parametrize("packed", [{0}, {1}, {0, 1}], ids=["first", "second", "both"])
def test_no_certificate_beside_a_chain_is_dropped(city, administrator, packed, label):
    endpoint, roots = make_endpoint(city, URL), [root_of(trustme.CA()).encode() for _ in range(2)]
    chains = [pkcs7.serialize_certificates(x509.load_pem_x509_certificates(root), PEM) for root in roots]
    joined = b"".join((chains if place in packed else roots)[place] for place in range(2))
    change(administrator, endpoint, ca_certificate=file(joined.replace(b"PKCS7-", label + b"-")))

    assert reloaded(endpoint).ca_certificate == b"".join(roots).decode()


@pytest.mark.filterwarnings("ignore:PKCS#7 certificates could not be parsed as DER")
def test_a_chain_in_the_order_of_its_maker_gives_the_roots(city, administrator):
    """OpenSSL does not sort the certificates, as strict DER would have it."""
    endpoint = make_endpoint(city, URL)
    roots = [x509.load_pem_x509_certificate(trustme.CA().cert_pem.bytes()) for _ in range(2)]
    first, second = sorted(root.public_bytes(DER) for root in roots)
    chain = pkcs7.serialize_certificates(roots, DER)
    assert first + second in chain
    change(administrator, endpoint, ca_certificate=file(chain.replace(first + second, second + first)))

    assert set(x509.load_pem_x509_certificates(reloaded(endpoint).ca_certificate.encode())) == set(roots)


def test_stored_credentials_are_never_shown_and_survive_saving(administrator, viewer, equipped):
    pages = [administrator.get(admin_url(equipped, "edit")), viewer.get(admin_url(equipped))]
    pages.append(change(administrator, equipped, description="New", scope="write", url=f"{URL}/2"))

    for page in pages:
        assert "s3cret" not in page.text
        assert OURS["private_key"].splitlines()[1] not in page.text
        assert "valid until" in page.text
    now = reloaded(equipped)
    assert now.auth == equipped.auth | {"scope": "write"}
    assert (now.client_certificate, now.ca_certificate) == (equipped.client_certificate, equipped.ca_certificate)


def test_each_credential_can_be_removed(administrator, equipped):
    change(administrator, equipped, without=["auth"])
    assert reloaded(equipped).credentials == ["client_certificate", "ca_certificate"]
    change(administrator, equipped, remove_client_certificate="on")
    assert reloaded(equipped).credentials == ["ca_certificate"]
    change(administrator, equipped, remove_ca_certificate="on")
    assert reloaded(equipped).credentials == []


def test_credentials_do_not_move_to_another_server(administrator, equipped):
    moved = "https://127.0.0.1:8443/hook"
    assert "Give the client secret" in errors_of(change(administrator, equipped, url=moved))["auth"][0]

    assert "certificates for the old server were removed" in text_of(
        change(administrator, equipped, ["auth"], url=moved)
    )
    assert reloaded(equipped).credentials == []


def test_a_form_that_comes_back_names_the_secret_and_the_file_that_it_lost(administrator, equipped):
    response = change(administrator, equipped, filter="{", client_secret="n3w", ca_certificate=file("x"))

    assert "enter these once more: Client secret, Root certificate of the receiver" in text_of(response)
    assert "n3w" not in response.text


def test_a_tab_from_before_a_certificate_was_replaced_does_not_remove_the_new_one(administrator, equipped):
    old_tab = entries_of(administrator.get(edit := admin_url(equipped, "edit")))
    change(
        administrator, equipped, client_certificate=file("".join(pem_of(AUTHORITY.issue_cert("b.example")).values()))
    )

    assert administrator.post(edit, old_tab | {"remove_client_certificate": "on"}).status_code == 409
    assert reloaded(equipped).client_certificate


@pytest.mark.parametrize(
    ("entries", "field", "cause"),
    [
        (
            {"client_certificate": as_pkcs12("a"), "certificate_password": "b"},
            "client_certificate",
            "password is wrong",
        ),
        ({"client_certificate": OURS["certificate"].encode()}, "client_certificate", "private key"),
        ({"client_certificate": ssl.PEM_cert_to_DER_cert(OURS["certificate"])}, "client_certificate", "without its"),
        (
            {"client_certificate": OURS["certificate"].encode(), "private_key": key_as(PEM, "a")},
            "client_certificate",
            "password is missing",
        ),
        ({"ca_certificate": root_of(AUTHORITY).encode("utf-16")}, "ca_certificate", "UTF-16"),
        ({"ca_certificate": as_pkcs12("a")}, "ca_certificate", "PKCS#12"),
        ({"private_key": OURS["private_key"].encode()}, "client_certificate", "file too"),
        ({"ca_certificate": b"%PDF-1.7"}, "ca_certificate", "No certificate"),
        ({"ca_certificate": b"x" * 40_000}, "ca_certificate", "32 kB"),
        ({"client_id": "stadt"}, "auth", "Tick this"),
        ({"auth": "on", "token_url": "https://10.0.0.1/", "client_id": "a", "client_secret": "b"}, "auth", "public"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_credentials_are_refused_with_their_cause(city, administrator, entries, field, cause):
    entries = {name: file(value) if isinstance(value, bytes) else value for name, value in entries.items()}
    assert cause in errors_of(change(administrator, make_endpoint(city, URL), **entries))[field][0]


def test_a_refused_token_is_explained_with_the_servers_words_to_administrators(city, administrator, viewer, receivers):
    endpoint = make_endpoint(city, URL, auth=auth_at(receivers(TokenServer()).url, client_id="other"))
    publish_in(city)
    send_due()

    text = text_of(administrator.get(admin_url(endpoint)))
    assert "did not accept the client ID" in text
    assert "invalid_client" in text
    assert "invalid_client" not in viewer.get(admin_url(endpoint)).text


@pytest.mark.parametrize(("days", "warning"), [(0, None), (15, "expires on"), (41, "expired on")])
def test_the_overview_warns_thirty_days_before_a_client_certificate_expires(city, days, warning):
    make_endpoint(city, URL, client_certificate=pem_of(AUTHORITY.issue_cert("a.example", not_after=in_days(40))))
    with time_machine.travel(timezone.now() + timedelta(days=days)):
        items = list(attention_of(signed_in(make_member(city))).values())

    assert [warning in item for item in items] == ([True] if warning else [])
