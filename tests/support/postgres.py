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
    """Listens at `url`, on loopback only. `settings` are those of postgresql.conf. A `certificate` turns TLS on.

    With a `primary` it is a standby of that cluster. With a `host` of the fault trial it runs there, on its disk.
    """

    def __init__(self, certificate=None, *, primary=None, host=None, **settings):
        self._certificate, self._primary, self.host = certificate, primary, host
        self.programs = find_programs()
        if self.programs is None:
            raise SystemExit("PostgreSQL's server is not installed: initdb was not found.")
        self.address, self.port = (host.address, 5432) if host else ("127.0.0.1", free_port())
        self.url = f"postgres://postgres@{self.address}:{self.port}/postgres"
        self._settings = {
            "listen_addresses": self.address,
            "port": self.port,
            "unix_socket_directories": "",
            **settings,
        }
        self.server = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="stadttor-postgres-", dir=self.host and self.host.disk))
        self.log = self.host.folder / "postgres.log" if self.host else self.folder / "log"
        self._as_owner = list(self.host.enter) if self.host else []
        try:
            if os.geteuid() == 0:  # PostgreSQL refuses to run as root
                nobody = pwd.getpwnam("nobody")
                os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
                self._as_owner += ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
            self._make_data()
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
        self.launch()
        wait_for(lambda: self.server.poll() is not None or self.answers(), 120, "PostgreSQL to start")
        assert self.server.poll() is None, self.log.read_text()

    def launch(self):
        """Start without waiting for the outcome."""
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        with self.log.open("ab") as output:
            command = [*self._as_owner, self.programs / "postgres", "-D", "data", *options]
            self.server = subprocess.Popen(command, stdout=output, stderr=output, cwd=self.folder)

    def crash(self):
        """Stop at once, without a checkpoint. The next start recovers from the write-ahead log."""
        if self.server:
            self.server.send_signal(signal.SIGQUIT)
            self.server.wait()

    def ask(self, statement, database="postgres"):
        """The first value of the result, if there is one."""
        with psycopg.connect(self.url, dbname=database, autocommit=True, connect_timeout=30) as session:
            result = session.execute(statement)
            return (result.fetchone() or [None])[0] if result.description else None

    def wait_for_standby(self):
        """From now on, a commit waits until the standby has it."""
        self._set("synchronous_standby_names", "*")
        is_in_step = "SELECT true FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'"
        wait_for(lambda: self.ask(is_in_step), 120, "the standby")

    def promote(self):
        """Become the primary, with no standby to wait for."""
        self._set("synchronous_standby_names", "")
        assert self.ask("SELECT pg_promote(wait_seconds => 120)")

    def answers(self):
        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True

    def _set(self, name, value):
        self.ask(f"ALTER SYSTEM SET {name} = '{value}'")
        self.ask("SELECT pg_reload_conf()")

    def _make_data(self):
        if self._primary:
            options = [f"--dbname={self._primary.url}", "--write-recovery-conf", "--checkpoint=fast"]
        else:
            options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale"]
        program = self.programs / ("pg_basebackup" if self._primary else "initdb")
        command = [*self._as_owner, program, *options, "--no-sync", "--pgdata=data"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=self.folder, timeout=300)
        if self.host:
            with (self.folder / "data" / "pg_hba.conf").open("a") as rules:
                rules.write("host all,replication all samenet trust\n")

    def _turn_tls_on(self):
        file = self.folder / "server.pem"
        self._certificate.private_key_and_cert_chain_pem.write_to_path(file)
        file.chmod(0o600)
        os.chown(file, self.folder.stat().st_uid, -1)
        self._settings |= {"ssl": "on", "ssl_cert_file": file, "ssl_key_file": file}


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))  # so that the folder is removed
    with Cluster() as cluster:
        sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "DATABASE_URL": cluster.url}))
