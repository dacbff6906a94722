"""An installation as docs/several-hosts.md describes it: two web hosts, two worker hosts, a primary and its standby."""

import secrets
from contextlib import ExitStack

import trustme
from cryptography.fernet import Fernet

from tests.faults.services import Services
from tests.support.postgres import Cluster
from tests.support.processes import Processes

CLOCKS = {"web-1": 120, "web-2": -120, "worker-1": -120, "worker-2": 120}
"""Seconds ahead of the database's."""
_REPLICATION = {"wal_sender_timeout": "10s", "wal_receiver_timeout": "10s", "wal_keep_size": "128MB"}
# libfaketime 0.9.10 shifts the deadline of `time.sleep` although it is on the monotonic clock, which gives EINVAL.
_UNDER_LIBFAKETIME = """
import runpy, select, sys, time
time.sleep = lambda seconds: select.select([], [], [], seconds) and None
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


class Site(ExitStack):
    def __init__(self, network, *, workers, disk_megabytes, environment):
        super().__init__()
        self.network, self._environment, self._size = network, environment, ("--workers", str(workers))
        self.webs, self.workers, self._database_hosts = (
            [network.add(f"{role}-{number}") for number in (1, 2)] for role in ("web", "worker", "database")
        )
        self.urls = [f"http://{host.address}:8000/v1" for host in self.webs]
        for host in self._database_hosts:
            host.add_disk(disk_megabytes)
        authority, bundle = trustme.CA(), network.outside.folder / "authority.pem"
        authority.cert_pem.write_to_path(bundle)
        self.receivers_at = (network.outside.address, authority.issue_cert(network.outside.address))
        addresses = ",".join(host.address for host in self._database_hosts)
        self._settings = {
            "DATABASE_URL": f"postgres://stadttor@{addresses}/stadttor",
            "STADTTOR_SECRET_KEY": secrets.token_hex(32),
            "STADTTOR_ENCRYPTION_KEYS": Fernet.generate_key().decode(),
            "STADTTOR_ALLOWED_NETWORKS": network.outside.address,
            "STADTTOR_CA_BUNDLE": str(bundle),
        }
        self.commands = Processes(network.outside.folder, **self._settings)

    def start_database(self):
        self.callback(self._print_database_logs)
        self.primary = self._cluster(self._database_hosts[0])
        self.primary.ask("CREATE ROLE stadttor LOGIN")
        self.primary.ask("CREATE DATABASE stadttor OWNER stadttor")
        self.add_standby(self._database_hosts[1])

    def add_standby(self, host):
        self.standby = self._cluster(host, primary=self.primary)
        self.primary.wait_for_standby()

    def start_services(self):
        commands = {host.name: (self._on(host), "web", f"--bind={host.address}:8000") for host in self.webs}
        commands |= {host.name: (self._on(host), "worker") for host in self.workers}
        self.services = self.enter_context(Services(**{name: (*one, *self._size) for name, one in commands.items()}))

    def _cluster(self, host, primary=None):
        """It is never stopped in order: its processes and its disk end with the trial."""
        return Cluster(
            host=host, primary=primary, min_wal_size="32MB", max_wal_size="128MB", **_REPLICATION
        ).__enter__()

    def _on(self, host):
        host.set_clock(CLOCKS[host.name])
        processes = Processes(host.folder, **self._settings, **self._environment, **host.with_own_clock)
        python, script = processes.command
        processes.command = (*host.enter, python, "-c", _UNDER_LIBFAKETIME, script)
        return self.enter_context(processes)

    def _print_database_logs(self):
        for host in self._database_hosts:
            for log in host.folder.glob("*.log"):
                print(host.name, log.read_text(errors="replace")[-3000:])
