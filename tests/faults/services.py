"""Web servers and workers, started again when they end, as a service manager would."""

import threading
from collections import Counter
from contextlib import suppress

import psutil

from tests.support.processes import members_of, wait_for


class Services:
    """Each is given by name, as its `Processes` and then its arguments."""

    def __init__(self, **commands):
        self._commands = commands
        self._stopping = threading.Event()
        self._manager = threading.Thread(target=self._keep_running)
        self.restarts = Counter()

    def __enter__(self):
        self._running = {name: self._start(name) for name in self._commands}
        self._manager.start()
        return self

    def __exit__(self, *error):
        self._stopping.set()
        self._manager.join()

    def members(self, name):
        """The service's parent process and its children."""
        return wait_for(lambda: len(found := members_of(self._running[name])) > 1 and found, 120, name)

    def kill_one(self, name, random):
        with suppress(psutil.NoSuchProcess):
            random.choice(self.members(name)).kill()

    def _start(self, name):
        processes, *arguments = self._commands[name]
        return processes.start(*arguments)

    def _keep_running(self):
        while not self._stopping.wait(0.1):
            for name, process in self._running.items():
                if process.poll() is not None:
                    self._running[name] = self._start(name)
                    self.restarts[name] += 1
