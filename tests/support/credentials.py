"""Receivers that want a client certificate or a token, and a token server."""

import json
import secrets
import ssl
from base64 import b64decode
from urllib.parse import parse_qsl, unquote_plus

from tests.support.receiver import answer

CLIENT_ID, CLIENT_SECRET = "stadt:werke", "s3cret +/&=%ä:value"


def pem_of(certificate):
    """A trustme certificate as the option `client_certificate`."""
    chain = b"".join(blob.bytes() for blob in certificate.cert_chain_pems)
    return {"certificate": chain.decode(), "private_key": certificate.private_key_pem.bytes().decode()}


def root_of(authority):
    return authority.cert_pem.bytes().decode()


class Mutual:
    """As a `Receiver`'s certificate, it also asks each client for one of that authority."""

    def __init__(self, authority, mode=ssl.CERT_REQUIRED, version=ssl.TLSVersion.TLSv1_3, host="127.0.0.1"):
        self.authority, self.mode, self.version, self.host = authority, mode, version, host

    def configure_cert(self, context):
        self.authority.issue_cert(self.host).configure_cert(context)
        self.authority.configure_trust(context)
        context.verify_mode, context.maximum_version = self.mode, self.version


def client_name(handler):
    certificate = handler.connection.getpeercert()
    return certificate["subjectAltName"][0][1] if certificate else None


class TokenServer:
    """A `Receiver`'s behaviour that grants tokens. `guard` is that of a receiver which wants one of them."""

    def __init__(self, login="header", **granted):
        self.login, self.granted = login, {"token_type": "Bearer", "expires_in": 3600, **granted}
        self.issued, self.valid, self.forms = [], set(), []

    def __call__(self, handler):
        form = dict(parse_qsl(handler.received.body.decode()))
        self.forms.append(form)
        login = form.get("client_id"), form.get("client_secret")
        if self.login == "header":
            basic = b64decode(handler.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            login = tuple(map(unquote_plus, basic.split(":")))
        if login != (CLIENT_ID, CLIENT_SECRET) or form["grant_type"] != "client_credentials":
            refusal = {"error": "invalid_client", "error_description": f"Not {login[-1]}"}
            return answer(401, json.dumps(refusal).encode())(handler)
        self.issued.append(token := secrets.token_urlsafe())
        self.valid.add(token)
        return answer(200, json.dumps({"access_token": token, **self.granted}).encode())(handler)

    def guard(self, handler):
        given = handler.headers.get("Authorization", "")
        answer(200 if given.removeprefix("Bearer ") in self.valid else 401, f"You sent {given}".encode())(handler)


def auth_at(token_url, **changes):
    return {"type": "oauth2", "token_url": token_url, "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, **changes}
