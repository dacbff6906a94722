"""A script for `certificates`. It prints a PKCS#12 or key file's contents as PEM, or fails if it cannot be opened."""

import sys

import msgspec
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, pkcs12

_PLAIN = (Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def from_pkcs12(data: bytes, password: bytes | None) -> bytes:
    key, own, others = pkcs12.load_key_and_certificates(data, password)
    pem = b"".join(certificate.public_bytes(Encoding.PEM) for certificate in (own, *others) if certificate)
    return pem + key.private_bytes(*_PLAIN) if key else pem


def from_key(data: bytes, password: bytes | None) -> bytes:
    load = serialization.load_pem_private_key if b"-----BEGIN" in data else serialization.load_der_private_key
    return load(data, password).private_bytes(*_PLAIN)


if __name__ == "__main__":
    file, word = msgspec.json.decode(sys.stdin.buffer.read(), type=tuple[bytes, str])
    sys.stdout.buffer.write({"pkcs12": from_pkcs12, "key": from_key}[sys.argv[1]](file, word.encode() or None))
