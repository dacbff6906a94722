"""Whom a connection trusts, and as whom it appears."""

import secrets
import ssl
import tempfile
from functools import lru_cache
from typing import NamedTuple

import certifi
from cryptography.hazmat.primitives import serialization


class Tls(NamedTuple):
    """All that goes into a TLS context. Contexts and connections are shared only where all of it is equal.

    No TLS session is ever resumed: Python does that only when it is handed one.
    """

    ca_bundle: str
    """The operator's file of roots that are trusted beside the public ones."""
    roots: str = ""
    """An endpoint's further roots. This and the following are PEM."""
    certificate: str = ""
    private_key: str = ""

    def __repr__(self) -> str:
        return "Tls(…)"  # the key must not reach a log


def tls_context(tls: Tls) -> ssl.SSLContext:
    return _own_context(tls) if tls.roots or tls.certificate else _common_context(tls)


def load_client_certificate(context: ssl.SSLContext, certificate: str, private_key: str) -> None:
    """The key has been validated before.

    `ssl` reads it only from a file, so it is written there under a password that stays in memory.
    """
    key = serialization.load_pem_private_key(private_key.encode(), None, unsafe_skip_rsa_key_validation=True)
    password = secrets.token_hex().encode()
    locked = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(password)
    )
    with tempfile.NamedTemporaryFile() as file:
        file.write(locked + certificate.encode())
        file.flush()
        context.load_cert_chain(file.name, password=password)


def _new_context(tls: Tls) -> ssl.SSLContext:
    """Checks certificates as curl does.

    `ssl.create_default_context` is stricter from Python 3.13 on, and refuses an authority that was made with a plain
    `openssl req -x509`.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_alpn_protocols(["http/1.1"])
    for roots in filter(None, [certifi.where(), tls.ca_bundle]):
        context.load_verify_locations(roots)
    if tls.roots:
        context.load_verify_locations(cadata=tls.roots)
    if tls.certificate:
        context.post_handshake_auth = True  # for servers that ask for it only on some paths
        load_client_certificate(context, tls.certificate, tls.private_key)
    return context


# Two caches, so that many endpoints with certificates never push out the context that all others use.
_common_context = lru_cache(maxsize=8)(_new_context)
_own_context = lru_cache(maxsize=256)(_new_context)  # each holds the public roots, about 1 MB
