"""An OpenID Connect provider on loopback that says whatever a test wants. PyCA signs its tokens, and not joserfc."""

import base64
import hashlib
import json
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

CLIENT_ID, CLIENT_SECRET = "stadttor", "s3cret~of the client"


@cache
def signing_key(name):
    return rsa.generate_private_key(65537, 2048)


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def signed(claims, key="first", **header):
    parts = ({"typ": "JWT", "alg": "RS256", "kid": "first", **header}, claims)
    content = ".".join(encoded(json.dumps(part).encode()) for part in parts)
    return f"{content}.{encoded(signing_key(key).sign(content.encode(), padding.PKCS1v15(), hashes.SHA256()))}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(*self.server.answers[self.path.rpartition("/")[2]])

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.server.token_requests.append(form)
        self.server.is_answering.wait(60)
        basic = base64.b64decode(self.headers.get("Authorization", "")[6:]).decode()
        if basic != "stadttor:s3cret~of%20the%20client" and form.get("client_secret") != CLIENT_SECRET:
            return self._answer(401, {"error": "invalid_client"})
        asked, token = self.server.codes.pop(form["code"], ({}, ""))
        challenge = encoded(hashlib.sha256(form["code_verifier"].encode()).digest())
        if (asked.get("code_challenge"), asked.get("redirect_uri")) != (challenge, form["redirect_uri"]):
            return self._answer(400, {"error": "invalid_grant"})
        return self._answer(200, {"id_token": token, "access_token": "opaque", "token_type": "Bearer"})

    def _answer(self, status, content):
        self.server.callers.append(self.client_address[0])
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class FakeProvider(ThreadingHTTPServer):
    """Its issuer has the form of Entra ID's. `answers` holds status and content by the last part of the path."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}/3f2a6c1e-5b7d-4e09-9a41-0c8d2e6f7b13/v2.0"
        endpoints = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
        self.metadata = {"issuer": self.issuer} | {name: f"{self.issuer}/{end}" for name, end in endpoints.items()}
        self.answers = {"openid-configuration": (200, self.metadata)}
        self.codes, self.token_requests, self.is_answering = {}, [], threading.Event()
        self.callers = []
        self.is_answering.set()
        self.publish_key("first")
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.is_answering.set()
        self.shutdown()
        self.server_close()

    def publish_key(self, name):
        modulus = signing_key(name).public_key().public_numbers().n.to_bytes(256)
        key = {"kty": "RSA", "use": "sig", "kid": name, "n": encoded(modulus), "e": "AQAB", "issuer": self.issuer}
        self.answers["keys"] = 200, {"keys": [key]}

    def settings(self, **more):
        """The entries for the form that sets it up."""
        defaults = {"groups_claim": "groups", "scopes": "openid email profile"}
        return {"issuer": self.issuer, "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, **defaults, **more}

    def authorize(self, leaving, sign=signed, **claims):
        """From the response that sends a browser here, the path that it comes back to. None drops a claim."""
        asked, now = dict(parse_qsl(urlsplit(leaving.headers["Refresh"].partition("url=")[2]).query)), int(time.time())
        usual = {"iss": self.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 3600, "nonce": asked["nonce"]}
        claims = {name: value for name, value in (usual | {"sub": "subject-1"} | claims).items() if value is not None}
        code = f"code-{time.time_ns()}"
        self.codes[code] = asked, sign(claims)
        return f"{urlsplit(asked['redirect_uri']).path}?code={code}&state={asked['state']}"
