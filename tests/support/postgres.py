"""A PostgreSQL cluster of one's own, in a temporary folder and with the default, durable settings.

`python -m tests.support.postgres COMMAND…` runs a command with DATABASE_URL set to one.
"""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg

from tests.support.processes import free_port, wait_for


def find_programs():
    """The folder of PostgreSQL's programs, or None. Debian keeps them off the PATH."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    versions = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in versions), key=lambda folder: float(folder.parent.name), default=None)


class Cluster:
    """Listens on loopback only, at `url`. `settings` are those of postgresql.conf. A `certificate` turns TLS on."""

    def __init__(self, certificate=None, **settings):
        self._certificate = certificate
        self.programs = find_programs()
        if self.programs is None:
            raise SystemExit("PostgreSQL's server is not installed: initdb was not found.")
        self.port = free_port()
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        self._settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": "", **settings}
        self._server = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="stadttor-postgres-"))
        self._as_owner = {"cwd": self.folder}
        try:
            if os.geteuid() == 0:  # PostgreSQL refuses to run as root
                nobody = pwd.getpwnam("nobody")
                os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
                self._as_owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
            command = [self.programs / "initdb", *options, "data"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._as_owner)
            if self._certificate:
                self._turn_tls_on()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "log"
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        with log.open("ab") as output:
            command = [self.programs / "postgres", "-D", "data", *options]
            self._server = subprocess.Popen(command, stdout=output, stderr=output, **self._as_owner)
        wait_for(lambda: self._server.poll() is not None or self._answers(), 120, "PostgreSQL to start")
        assert self._server.poll() is None, log.read_text()

    def crash(self):
        """Stop at once, without a checkpoint. The next start recovers from the write-ahead log."""
        if self._server:
            self._server.send_signal(signal.SIGQUIT)
            self._server.wait()

    def _turn_tls_on(self):
        file = self.folder / "server.pem"
        self._certificate.private_key_and_cert_chain_pem.write_to_path(file)
        file.chmod(0o600)
        os.chown(file, self.folder.stat().st_uid, -1)
        self._settings |= {"ssl": "on", "ssl_cert_file": file, "ssl_key_file": file}

    def _answers(self):
        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))  # so that the folder is removed
    with Cluster() as cluster:
        sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "DATABASE_URL": cluster.url}))
