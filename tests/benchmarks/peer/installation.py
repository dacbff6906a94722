from contextlib import contextmanager

from tests.benchmarks.harness import PEER_PYTHON, Installation
from tests.support.processes import ROOT, free_port, is_listening, wait_for


class Peers(Installation):
    python = PEER_PYTHON
    command = ("env",)

    def start_module(self, *arguments, **environment):
        return self.start("--", self.python, "-m", *arguments, **environment)


@contextmanager
def peers(bench):
    """On PostgreSQL and a Redis that, as by default, does not wait for the disk."""
    port = free_port()
    with bench.installation(
        "postgresql",
        Peers,
        DJANGO_SETTINGS_MODULE="tests.benchmarks.peer.settings",
        PYTHONPATH=str(ROOT),
        REDIS_URL=f"redis://127.0.0.1:{port}",
        C_FORCE_ROOT="1",
    ) as installation:
        installation.start("redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "")
        wait_for(lambda: is_listening(port), what="Redis")
        yield installation
