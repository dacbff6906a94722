"""A TCP relay on loopback that can silence its open connections, as a stuck proxy or firewall does."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    request_queue_size = 64

    def __init__(self, host, port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.target, self.port, self.generation = (host, port), self.server_address[1], 0

    def __enter__(self):
        self.is_open = True
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.is_open = False
        self.shutdown()
        self.server_close()

    def silence(self):
        """Open connections are still acknowledged, but nothing passes. New ones work."""
        self.generation += 1


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        generation = self.server.generation
        with suppress(OSError), socket.create_connection(self.server.target) as upstream:
            peers = {self.request: upstream, upstream: self.request}
            for end in peers:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while peers and self.server.is_open:
                for end in select.select(list(peers), [], [], 0.2)[0]:
                    data = end.recv(65536)
                    if generation == self.server.generation:
                        if not data:
                            return
                        peers[end].sendall(data)
                    elif not data:
                        del peers[end]  # the other end does not learn of that either
