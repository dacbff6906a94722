"""The processes of one system under test."""

import subprocess
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import psutil
import psycopg

from tests.benchmarks.services.drivers import Driver
from tests.support.processes import Processes


@dataclass
class System:
    """`processes.start("worker")` runs its sender, and `pids` are its other processes but PostgreSQL."""

    driver: Driver
    processes: Processes
    pids: list[int]
    postgres_url: str | None
    most_memory: Counter = field(default_factory=Counter)
    repeats: int = 0

    def __post_init__(self):
        if self.postgres_url:
            with psycopg.connect(self.postgres_url) as connection:
                self.pids.append(psutil.Process(connection.info.backend_pid).ppid())

    def analyze(self):
        """A database in use has statistics. Without them, PostgreSQL picks indexes that slow Convoy down badly."""
        if self.postgres_url:
            with psycopg.connect(self.postgres_url, autocommit=True) as connection:
                connection.execute("ANALYZE")

    @contextmanager
    def sending(self):
        sender = self.processes.start("worker")
        self.pids.append(sender.pid)
        try:
            yield
        except Exception as error:
            error.add_note(f"The end of the sender's log:\n{sender.log.read_text(errors='replace')[-3000:]}")
            raise
        finally:
            self.pids.remove(sender.pid)
            sender.terminate()
            with suppress(subprocess.TimeoutExpired):  # some wait for a long poll of their empty queue to end
                sender.wait(2)
            self.processes.kill(sender)

    def note_memory(self):
        """Megabytes by program, with shared pages counted once. That is costly, so it is not done under load."""
        roots = [psutil.Process(pid) for pid in self.pids]
        memory = Counter()
        for process in {member for root in roots for member in (root, *root.children(recursive=True))}:
            with suppress(psutil.NoSuchProcess):
                memory[process.name()] += process.memory_full_info().pss / 1e6
        self.most_memory = max(self.most_memory, memory, key=Counter.total)
