"""nginx as the receiver. Its access log says what arrived when."""

import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import trustme

from tests.support.processes import is_listening, wait_for

CONFIG = """
load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
daemon off; master_process off; pid nginx.pid; worker_rlimit_nofile 20000;
events {{ worker_connections 8000; }}
http {{
    log_format arrival '$msec {logged}';
    access_log arrivals.log arrival buffer=256k flush=100ms;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    client_body_buffer_size 512k; keepalive_requests 1000;
    ssl_certificate server.pem; ssl_certificate_key server.pem; ssl_protocols TLSv1.2 TLSv1.3;
    server {{
        {listen} {more}
        location /fast {{ return 204; }}
        location /slow {{ echo_sleep 0.1; echo ok; }}
        location /hang {{ access_log off; echo_sleep 120; echo ok; }}
        location /failing {{ return 503; }}
    }}
}}
"""


class Nginx:
    """Each endpoint gets a port of its own, so that endpoints share no connections.

    `logged` names an arrival, and `more` is further configuration of the server.
    """

    def __init__(self, folder, endpoints, logged="$http_webhook_id", more=""):
        self.folder = Path(folder)
        authority = trustme.CA()
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        self.ca_bundle = str(self.folder / "ca.pem")
        authority.cert_pem.write_to_path(self.ca_bundle)
        with ExitStack() as stack:
            probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(endpoints + 1)]
            self.plain, *self.ports = (probe.getsockname()[1] for probe in probes)
        listen = [f"listen 127.0.0.1:{self.plain} backlog=4096;", *(f"listen 127.0.0.1:{p} ssl;" for p in self.ports)]
        (self.folder / "nginx.conf").write_text(CONFIG.format(listen=" ".join(listen), logged=logged, more=more))

    def __enter__(self):
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        config = self.folder / "nginx.conf"
        self.process = subprocess.Popen([program, "-p", self.folder, "-c", config, "-e", "error.log"])
        wait_for(lambda: is_listening(self.plain), what="nginx")
        self.log = (self.folder / "arrivals.log").open("rb")
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        self.log.close()

    def urls(self, path):
        return [f"https://127.0.0.1:{port}/{path}" for port in self.ports]

    def plain_urls(self, path):
        return [f"http://127.0.0.1:{self.plain}/{path}"] * len(self.ports)

    def forget(self):
        time.sleep(0.3)
        self.log.read()

    def arrivals(self, count, seconds=1800, meanwhile=lambda: None):
        """Wait for that many more requests, and give the time and event id of each."""
        chunks, lines, end = [], 0, time.monotonic() + seconds
        while lines < count:
            assert time.monotonic() < end, f"only {lines} of {count} arrived"
            time.sleep(0.2)
            meanwhile()
            chunks.append(self.log.read())
            lines += chunks[-1].count(b"\n")
        return _parsed(b"".join(chunks))

    def further_arrivals(self):
        time.sleep(0.3)
        return _parsed(self.log.read())

    def rate(self, count):
        """Requests a second, from the first arrival to the last."""
        times = [at for at, _ in self.arrivals(count)]
        assert len(times) == count, f"{len(times)} arrived, not {count}"
        return (count - 1) / (max(times) - min(times))


def _parsed(log):
    return [(float(at), name) for at, name in map(str.split, log.decode().splitlines())]
