"""Reading and checking the certificates that people give an endpoint. Every refusal names its cause."""

import re
import ssl
import subprocess
import sys
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from webhooks.destinations.http.tls import load_client_certificate

MAX_PEM_LENGTH = 32_000
MAX_PKCS12_BYTES = 32_000
MAX_KEY_BITS = 8192
PKCS12_SECONDS = 10

_CLOCKS_DIFFER_BY = timedelta(minutes=5)
# An atomic group and not `*+`, which in Debian 12's Python 3.11.2 also takes the first dashes of the last line.
_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]{1,40})-----((?>(?:[^-]|-(?!-))*))(?:-----END \1-----)?")
_FOR_CLIENTS = {ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE}
_NAMES = {NameOID.EMAIL_ADDRESS: "emailAddress", NameOID.SERIAL_NUMBER: "serialNumber"}  # else shown as numbers
_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension)


class Description(NamedTuple):
    subject: str
    issuer: str
    expires_at: datetime


class CheckedCertificate(dict[str, str]):
    """It has just passed `check_client_certificate`, which takes its time over a long key."""


def describe(pem: str) -> list[Description]:
    """Of a checked client certificate, the first is its own."""
    return [_described(certificate) for certificate in _certificates(pem)] if pem else []


def check_roots(pem: str) -> str:
    """Returns the certificates alone, as clean PEM. The empty text means none."""
    if not pem.strip():
        return ""
    roots = _certificates(pem)
    _check_not_expired(max(roots, key=lambda root: root.not_valid_after_utc))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem_of(roots))
    except ssl.SSLError:
        raise _damaged_certificate() from None
    return pem_of(roots)


def check_client_certificate(given: Mapping[str, str]) -> CheckedCertificate:
    """Returns `certificate` and `private_key` as clean PEM, with the key's own certificate before its chain."""
    if isinstance(given, CheckedCertificate):
        return given
    if given.keys() != {"certificate", "private_key"} or not all(given.values()):
        raise ValidationError(_("Give both the certificate and its private key."))
    chain, key = _certificates(given["certificate"]), _private_key(given["private_key"])
    matching = [certificate for certificate in chain if _belongs_to(certificate, key)]
    if not matching:
        raise ValidationError(_("The private key does not belong to the certificate."))
    own = max(matching, key=lambda certificate: certificate.not_valid_after_utc)
    _check_fit_for_a_client(own)
    plain = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    checked = CheckedCertificate(
        certificate=pem_of([own, *(one for one in chain if one not in matching)]), private_key=plain.decode()
    )
    try:
        load_client_certificate(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), **checked)
    except ssl.SSLError as error:
        raise ValidationError(
            _("The certificate is too weak or unfit for TLS (%(reason)s). An RSA key needs at least 2048 bits.")
            % {"reason": error.reason}
        ) from None
    return checked


def read_pkcs12(data: bytes, password: str) -> CheckedCertificate:
    if len(data) > MAX_PKCS12_BYTES:
        raise ValidationError(_("The file may be at most %(n)d kB large.") % {"n": MAX_PKCS12_BYTES // 1000})
    if not data.startswith(b"\x30"):
        raise ValidationError(_("This is not a PKCS#12 file (.p12 or .pfx)."))
    pem = _opened("pkcs12", data, password)
    if not pem:
        raise ValidationError(_("The password is wrong, or this is not a PKCS#12 file (.p12 or .pfx)."))
    if b"PRIVATE KEY" not in pem:
        raise ValidationError(_("The file holds no private key. Export the certificate together with its key."))
    return check_client_certificate({"certificate": pem.decode(), "private_key": pem.decode()})


def unlock_key(data: bytes, password: str) -> str:
    """A key file, in PEM or DER, as PEM without a password."""
    if not (pem := _opened("key", data, password)):
        raise ValidationError(_("The private key cannot be opened. Its password is missing or wrong, or it is no key."))
    return pem.decode()


def _opened(form: str, data: bytes, password: str) -> bytes:
    """A file states how many rounds its password takes, which can be hours. So a process reads it that can be ended."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("pkcs12_to_pem.py")), form]
    request = msgspec.json.encode([data, password])
    try:
        return subprocess.run(command, input=request, capture_output=True, timeout=PKCS12_SECONDS).stdout
    except subprocess.TimeoutExpired:
        raise ValidationError(_("The file takes too long to open. Export it again with the usual settings.")) from None


def _blocks(text: str, label_end: str) -> list[re.Match[str]]:
    """What stands around the blocks is ignored, as are blocks of other kinds: files often hold both."""
    if len(text) > MAX_PEM_LENGTH:
        raise ValidationError(_("PEM text may be at most %(n)d characters long.") % {"n": MAX_PEM_LENGTH})
    return [block for block in _BLOCK.finditer(text) if block[1].endswith(label_end)]


def _unindented(block: re.Match[str]) -> bytes:
    return "\n".join(filter(None, map(str.strip, block[0].splitlines()))).encode()


def _certificates(text: str) -> list[x509.Certificate]:
    if not (blocks := _blocks(text, "CERTIFICATE")):
        raise ValidationError(_("No certificate was found. In PEM, one begins with -----BEGIN CERTIFICATE-----."))
    if any(block[1].startswith("TRUSTED") for block in blocks):
        raise ValidationError(_("A TRUSTED CERTIFICATE has trust settings. Remove them with: openssl x509 -in FILE"))
    if text.count("END CERTIFICATE--") > len(blocks):  # one has lost its first line
        raise _damaged_certificate()
    try:
        found = [x509.load_pem_x509_certificate(_unindented(block)) for block in blocks]
        for certificate in found:
            _described(certificate)  # names are parsed only when they are read
    except _UNREADABLE:
        raise _damaged_certificate() from None
    return list(dict.fromkeys(found))


def _private_key(text: str) -> PrivateKeyTypes:
    if len(blocks := _blocks(text, "PRIVATE KEY")) != 1:
        raise ValidationError(_("Give exactly one private key. In PEM, it begins with -----BEGIN PRIVATE KEY-----."))
    if "ENCRYPTED" in blocks[0][0]:
        raise ValidationError(_("The private key is locked with a password. Remove that with: openssl pkey -in FILE"))
    try:
        pem = _unindented(blocks[0])
        unvalidated = serialization.load_pem_private_key(pem, None, unsafe_skip_rsa_key_validation=True)
        if getattr(unvalidated, "key_size", 0) > MAX_KEY_BITS:  # validating it could take minutes
            raise ValidationError(_("The private key may have at most %(n)d bits.") % {"n": MAX_KEY_BITS})
        return serialization.load_pem_private_key(pem, None)
    except _UNREADABLE:
        raise ValidationError(_("The private key is damaged, incomplete or of an unknown kind.")) from None


def _belongs_to(certificate: x509.Certificate, key: PrivateKeyTypes) -> bool:
    try:
        return certificate.public_key() == key.public_key()
    except _UNREADABLE:
        return False


def _check_fit_for_a_client(certificate: x509.Certificate) -> None:
    _check_not_expired(certificate)
    if (begins := certificate.not_valid_before_utc) > timezone.now() + _CLOCKS_DIFFER_BY:
        raise ValidationError(_("The certificate is valid only from %(time)s.") % {"time": _minute(begins)})
    try:
        uses = certificate.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
    except (x509.ExtensionNotFound, x509.UnsupportedGeneralNameType):
        return
    except _UNREADABLE:
        raise _damaged_certificate() from None
    if _FOR_CLIENTS.isdisjoint(uses):
        raise ValidationError(_("The certificate was not issued for client authentication (clientAuth)."))


def _check_not_expired(certificate: x509.Certificate) -> None:
    if (ends := certificate.not_valid_after_utc) < timezone.now():
        raise ValidationError(_("The certificate expired on %(time)s.") % {"time": _minute(ends)})


def _damaged_certificate() -> ValidationError:
    return ValidationError(_("A certificate is damaged or incomplete. Copy it again, with its first and last line."))


def _minute(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def _described(certificate: x509.Certificate) -> Description:
    subject, issuer = certificate.subject.rfc4514_string(_NAMES), certificate.issuer.rfc4514_string(_NAMES)
    return Description(subject, issuer, certificate.not_valid_after_utc)


def pem_of(certificates: list[x509.Certificate]) -> str:
    return "".join(certificate.public_bytes(serialization.Encoding.PEM).decode() for certificate in certificates)
