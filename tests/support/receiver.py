"""A webhook receiver on loopback that does what a test tells it to."""

import json
import socketserver
import ssl
import sys
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler

from tests.support.processes import wait_for


@dataclass
class Received:
    path: str
    headers: Message
    body: bytes
    client_port: int
    at: float

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def event_id(self):
        return self.headers["webhook-id"]


def answer(status=200, body=b"", **headers):
    """A behaviour. Any function of the request handler is one; `handler.received` is the request."""

    def behave(handler):
        lines = [f"HTTP/1.1 {status} X", f"Content-Length: {len(body)}"]
        lines += [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
        handler.wfile.write("\r\n".join([*lines, "", ""]).encode() + body)

    return behave


def hang(handler):
    handler.server.closing.wait(120)
    handler.close_connection = True


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        if len(body) < length:
            self.close_connection = True
            return
        self.received = Received(self.path, self.headers, body, self.client_address[1], time.time())
        with self.server.lock:
            self.server.requests.append(self.received)
            behave = self.server.script.pop(0) if self.server.script else self.server.behaviour
        behave(self)

    def log_message(self, *arguments):
        pass


class Receiver(socketserver.ThreadingTCPServer):
    """Plays the behaviours in `script` once each, then `behaviour`. With a trustme certificate it speaks TLS."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, behaviour=None, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behaviour, self.script, self.requests = behaviour or answer(), [], []
        self.lock, self.closing = threading.Lock(), threading.Event()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.port = self.server_address[1]
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}/hook"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def wait_for(self, count, seconds=60):
        wait_for(lambda: len(self.requests) >= count, seconds, f"{count} requests")
        return self.requests
