"""Debian's forward proxies on loopback. They connect from `OUTGOING`, so a receiver can tell who came through one."""

import shutil
import subprocess
from urllib.parse import quote

import pytest

from tests.support.processes import free_port, is_listening, wait_for

OUTGOING = "127.0.0.2"
PASSWORD = "pass.word-1"
_TINYPROXY = """
Port {port}
Listen 127.0.0.1
Bind {outgoing}
LogLevel Connect
BasicAuth egress {password}
"""
_SQUID = """
http_port 127.0.0.1:{port}
tcp_outgoing_address {outgoing}
visible_hostname localhost
pid_filename none
access_log none
cache_log /dev/null
netdb_filename none
pinger_enable off
shutdown_lifetime 0 seconds
auth_param basic program /usr/lib/squid/basic_fake_auth
acl known proxy_auth egress
"""
_ONLY_PORT_443 = {"tinyproxy": "ConnectPort 443\n", "squid": "acl https port 443\nhttp_access deny !https\n"}


class Proxy:
    def __init__(self, folder, program="tinyproxy", only_port_443=False):
        if not (path := shutil.which(program) or shutil.which(program, path="/usr/sbin")):
            pytest.skip(f"needs {program}")
        self.port = free_port()
        self.log, file = folder / f"proxy-{self.port}.log", folder / f"proxy-{self.port}.conf"
        rule = _ONLY_PORT_443[program] if only_port_443 else ""
        if program == "squid":
            text, self._command = (
                f"{_SQUID}{rule}http_access allow known\n",
                [path, "-N", f"-nt{self.port}", "-f", file],
            )
        else:
            text, self._command = _TINYPROXY + rule, [path, "-d", "-c", file]
        file.write_text(text.format(port=self.port, outgoing=OUTGOING, password=PASSWORD))
        self.url = self.url_with(PASSWORD)

    def url_with(self, password):
        return f"http://egress:{quote(password).replace('.', '%2E')}@127.0.0.1:{self.port}"

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log)
        wait_for(lambda: is_listening(self.port) or self.process.poll() is not None, what="the proxy")
        assert self.process.poll() is None, self.log.read_text()
        return self

    def stop(self):
        """Squid is asked, since it would leave shared memory behind."""
        self.process.terminate() if "-N" in self._command else self.process.kill()
        self.process.wait()
