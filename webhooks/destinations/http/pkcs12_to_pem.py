"""A script for `certificates.read_pkcs12`. It prints the file's contents as PEM, and fails if it cannot be opened."""

import sys

import msgspec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, pkcs12


def to_pem(data: bytes, password: str) -> bytes:
    key, own, others = pkcs12.load_key_and_certificates(data, password.encode() or None)
    pem = b"".join(certificate.public_bytes(Encoding.PEM) for certificate in (own, *others) if certificate)
    return pem + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) if key else pem


if __name__ == "__main__":
    sys.stdout.buffer.write(to_pem(*msgspec.json.decode(sys.stdin.buffer.read(), type=tuple[bytes, str])))
