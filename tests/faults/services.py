"""One web server and two workers, started again when they end, as a service manager would."""

import threading
from contextlib import suppress

import psutil

from tests.support.processes import free_port, members_of, wait_for


class Services:
    def __init__(self, processes, workers):
        address, size = f"127.0.0.1:{free_port()}", ("--workers", str(workers))
        self.url = f"http://{address}/v1"
        self._processes = processes
        self._commands = [("web", "--bind", address, *size), ("worker", *size), ("worker", *size)]
        self._stopping = threading.Event()
        self._manager = threading.Thread(target=self._keep_running)

    def __enter__(self):
        self._running = [self._processes.start(*command) for command in self._commands]
        self._manager.start()
        return self

    def __exit__(self, *error):
        self._stopping.set()
        self._manager.join()

    def kill(self, kind, random):
        """`kill -9` one process of the web server or of a worker: its parent, or any child."""
        place = 0 if kind == "web" else random.choice([1, 2])
        members = wait_for(lambda: len(found := members_of(self._running[place])) > 1 and found, 120, kind)
        with suppress(psutil.NoSuchProcess):
            random.choice(members).kill()

    def _keep_running(self):
        while not self._stopping.wait(0.1):
            for place, process in enumerate(self._running):
                if process.poll() is not None:
                    self._running[place] = self._processes.start(*self._commands[place])
