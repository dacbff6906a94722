"""A receiver that verifies and prints each webhook. It checks as a vendor would, with none of the sender's code."""

import base64
import hmac
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

_TOLERANCE = 300


class Receiver(ThreadingHTTPServer):
    """Each city has a path and a secret."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.secrets: dict[str, str] = {}

    def url_for(self, slug: str) -> str:
        return f"http://127.0.0.1:{self.server_port}/{slug}"


class _Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        slug, body = self.path.strip("/"), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        verified = slug in self.server.secrets and self._is_signed(body, self.server.secrets[slug])
        if verified:
            sys.stdout.write(f"Webhook for {slug}, signature verified: {body.decode()}\n")
        else:
            sys.stdout.write("Webhook refused: its signature is wrong or too old.\n")
        self.send_response(204 if verified else 401)
        self.end_headers()

    def _is_signed(self, body: bytes, secret: str) -> bool:
        timestamp = self.headers.get("webhook-timestamp", "")
        if not timestamp.isdecimal() or abs(time.time() - int(timestamp)) > _TOLERANCE:
            return False
        signed = f"{self.headers['webhook-id']}.{timestamp}.".encode() + body
        expected = b"v1," + base64.b64encode(
            hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
        )
        return any(
            hmac.compare_digest(one, expected) for one in self.headers.get("webhook-signature", "").encode().split()
        )

    def log_message(self, format: str, *args: Any) -> None:
        """`do_POST` prints its own line."""
