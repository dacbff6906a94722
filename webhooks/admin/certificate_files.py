"""Certificates and keys in the forms in which people have them as files, turned into the PEM that is checked."""

import re
import ssl
from collections.abc import Mapping
from contextlib import suppress

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import pkcs7
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from webhooks.destinations.http import certificates

_UNREADABLE = (ValueError, UnsupportedAlgorithm, x509.InvalidVersion)
_MAYBE_CHAIN = re.compile(rb"-----BEGIN (PKCS7|CERTIFICATE)-----[^-]*-----END \1-----")
"""A Windows authority labels its chain as if it were one certificate."""


def read_client_certificate(file: bytes, key_file: bytes, password: str) -> Mapping[str, str]:
    if (certificate := _certificates_in(file)) is None:
        return certificates.read_pkcs12(file, password)
    key = key_file or file
    if not key_file and b"PRIVATE KEY" not in file and "-----BEGIN CERTIFICATE" in certificate:
        raise ValidationError(
            _(
                "This file holds the certificate without its private key. Choose the key's file too, or export both "
                "as one PKCS#12 file (.p12 or .pfx)."
            )
        )
    if _is_binary(key) or b"ENCRYPTED" in key:
        return {"certificate": certificate, "private_key": certificates.unlock_key(key, password)}
    return {"certificate": certificate, "private_key": _text_of(key)}


def read_roots(file: bytes) -> str:
    if (roots := _certificates_in(file)) is None:
        raise ValidationError(
            _("No certificate was found. Choose a .cer, .crt, .pem or .p7b file. A PKCS#12 file does not belong here.")
        )
    return roots


def _certificates_in(file: bytes) -> str | None:
    """None for a binary file that is neither a certificate nor a PKCS#7 chain, in which Windows exports several."""
    if not _is_binary(file):
        return _text_of(_MAYBE_CHAIN.sub(_unpacked, file))
    with suppress(*_UNREADABLE):
        return certificates.pem_of(pkcs7.load_der_pkcs7_certificates(file))
    with suppress(*_UNREADABLE):
        x509.load_der_x509_certificate(file)
        return ssl.DER_cert_to_PEM_cert(file)
    return None


def _unpacked(block: re.Match[bytes]) -> bytes:
    """The library reads only a file's first block. One that is no chain is left to be checked as a certificate."""
    try:
        chain = pkcs7.load_pem_pkcs7_certificates(block[0].replace(b" CERTIFICATE-", b" PKCS7-"))
    except _UNREADABLE:
        return block[0].replace(b" PKCS7-", b" CERTIFICATE-")
    return certificates.pem_of(chain).encode()


def _is_binary(file: bytes) -> bool:
    """The binary forms start with an ASN.1 sequence, whose first byte in a text would be a zero."""
    return file.startswith(b"\x30") and b"-----BEGIN" not in file


def _text_of(file: bytes) -> str:
    """PEM itself is ASCII, and what stands around it does not matter."""
    if b"\0" in file and b"-----BEGIN" not in file:
        raise ValidationError(_("This is no PEM text. If it was saved as “Unicode” (UTF-16), save it again as UTF-8."))
    return file.decode("latin-1")
