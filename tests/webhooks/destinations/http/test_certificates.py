"""Certificates as people really have them."""

import textwrap
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat, pkcs12
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from tests.support.credentials import pem_of, root_of
from webhooks.destinations.http import certificates
from webhooks.destinations.http.certificates import check_client_certificate, check_roots, describe, read_pkcs12

AUTHORITY = trustme.CA()
CLEAN = pem_of(AUTHORITY.create_child_ca().issue_cert("a.example", common_name="Stadtwerke Görlitz"))
OWN, ISSUER = x509.load_pem_x509_certificates(CLEAN["certificate"].encode())
KEY = serialization.load_pem_private_key(CLEAN["private_key"].encode(), None)
CHECKED = check_client_certificate(CLEAN)


def text_of(*chain):
    return "".join(one.public_bytes(Encoding.PEM).decode() for one in chain)


def key_text(key, form=PrivateFormat.PKCS8, password=None):
    lock = BestAvailableEncryption(password) if password else serialization.NoEncryption()
    return key.private_bytes(Encoding.PEM, form, lock).decode()


def self_signed(key=None, days=(-1, 1), use=x509.ExtendedKeyUsageOID.CLIENT_AUTH):
    key, name = key or ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=a")
    span = [datetime.now(UTC) + timedelta(days=count) for count in days]
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *span)
    made = builder.add_extension(x509.ExtendedKeyUsage([use]), False).sign(key, hashes.SHA256())
    return {"certificate": text_of(made), "private_key": key_text(key)}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: f"Bag Attributes\n    friendlyName: Görlitz - Nord\n{text}\n\n",
        lambda text: textwrap.indent(text, "    "),
        lambda text: text.replace("\n", " "),
        lambda text: text.replace("\n", "\r\r\n"),
        lambda text: CLEAN["private_key"] + text_of(ISSUER, OWN, OWN),
    ],
)
def test_every_way_of_saving_gives_the_same_result(save):
    assert check_client_certificate({name: save(text) for name, text in CLEAN.items()}) == CHECKED
    assert set(describe(check_roots(save(CLEAN["certificate"])))) == set(describe(CLEAN["certificate"]))
    assert "PRIVATE" not in CHECKED["certificate"] + check_roots(save(CLEAN["certificate"]))


def test_a_description_begins_with_the_certificate_itself():
    own, issuer = describe(CHECKED["certificate"])

    assert own.subject.startswith("CN=Stadtwerke Görlitz")
    assert (own.issuer, own.expires_at) == (issuer.subject, OWN.not_valid_after_utc)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: {"private_key": ""}, "Give both"),
        (lambda: {"certificate": CLEAN["private_key"]}, "No certificate"),
        (lambda: {"certificate": CLEAN["certificate"][:-100]}, "damaged or incomplete"),
        (lambda: {"certificate": text_of(OWN) + text_of(ISSUER)[1:]}, "damaged or incomplete"),
        (lambda: {"certificate": text_of(OWN).replace(" CERT", " TRUSTED CERT")}, "trust settings"),
        (lambda: {"certificate": CLEAN["certificate"] * 100}, "at most 32000"),
        (lambda: {"private_key": CLEAN["certificate"]}, "exactly one private key"),
        (lambda: {"private_key": CLEAN["private_key"][:-60]}, "key is damaged"),
        (lambda: {"private_key": self_signed()["private_key"]}, "does not belong"),
        (lambda: {"private_key": key_text(KEY, password=b"x")}, "locked with a password"),
        (lambda: {"private_key": key_text(KEY, PrivateFormat.TraditionalOpenSSL, b"x")}, "locked with a password"),
        (lambda: self_signed(days=(-2, -1)), "expired on"),
        (lambda: self_signed(days=(1, 2)), "valid only from"),
        (lambda: self_signed(use=x509.ExtendedKeyUsageOID.SERVER_AUTH), "clientAuth"),
        (lambda: self_signed(rsa.generate_private_key(65537, 1024)), "too weak"),
    ],
)
def test_a_bad_client_certificate_is_refused_with_its_cause(change, cause):
    with pytest.raises(ValidationError, match=cause):
        check_client_certificate(CLEAN | change())


def test_roots_are_refused_only_if_all_have_expired():
    expired = self_signed(days=(-2, -1))["certificate"]

    assert len(describe(check_roots(expired + root_of(AUTHORITY)))) == 2
    with pytest.raises(ValidationError, match="expired on"):
        check_roots(expired)


@given(st.sampled_from(list(CLEAN)), st.floats(0, 1), st.integers(0, 4), st.text("Aa0/+=- \n\0ä\ud800", max_size=4))
def test_damaged_text_is_refused_or_usable_and_never_a_crash(name, place, length, text):
    start = int(place * len(CLEAN[name]))
    damaged = CLEAN[name][:start] + text + CLEAN[name][start + length :]

    with suppress(ValidationError):
        assert describe(check_client_certificate(CLEAN | {name: damaged})["certificate"])
    with suppress(ValidationError):
        assert describe(check_roots(damaged))


def as_pkcs12(lock, key=KEY):
    return pkcs12.serialize_key_and_certificates(b"a", key, OWN, [ISSUER], lock)


def test_a_pkcs12_file_gives_the_same_as_pem():
    old_windows = PrivateFormat.PKCS12.encryption_builder().key_cert_algorithm(
        pkcs12.PBES.PBESv1SHA1And3KeyTripleDESCBC
    )

    assert read_pkcs12(as_pkcs12(BestAvailableEncryption("Grüße 1".encode())), "Grüße 1") == CHECKED
    assert read_pkcs12(as_pkcs12(old_windows.hmac_hash(hashes.SHA1()).build(b"x")), "x") == CHECKED
    assert read_pkcs12(as_pkcs12(serialization.NoEncryption()), "") == CHECKED


def test_a_bad_pkcs12_file_is_refused_with_its_cause(monkeypatch):
    lock = BestAvailableEncryption(b"right")
    for data, password, cause in [
        (as_pkcs12(lock), "wrong", "password is wrong"),
        (as_pkcs12(lock), "a\0b", "password is wrong"),
        (as_pkcs12(lock, key=None), "right", "no private key"),
        (CLEAN["certificate"].encode(), "", "This is not a PKCS#12"),
        (b"0" * 40_000, "", "at most 32 kB"),
    ]:
        with pytest.raises(ValidationError, match=cause):
            read_pkcs12(data, password)

    monkeypatch.setattr(certificates, "PKCS12_SECONDS", 0)
    with pytest.raises(ValidationError, match="too long"):
        read_pkcs12(as_pkcs12(lock), "right")
