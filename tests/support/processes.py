"""Real `stadttor` processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

ROOT = Path(__file__).resolve().parents[2]


def wait_for(condition, seconds=30, what="the condition"):
    """The condition's first true value. The limit only ends a test that would hang; it asserts no speed."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def free_port():
    """A port that the kernel gives to nobody else for a minute, so that a test beside this one cannot get it too.

    The end of a connection that closes first stays in TIME_WAIT. A server can listen there all the same.
    """
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def members_of(process):
    """What is still running of a started command, oldest first: its process group, orphans included."""
    members = []
    for candidate in psutil.process_iter():
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getpgid(candidate.pid) == process.pid and candidate.status() != psutil.STATUS_ZOMBIE:
                members.append(candidate)
    return sorted(members, key=lambda member: (member.create_time(), member.pid))


class Processes:
    """Runs commands with one environment. Each gets a process group of its own, and a log in `folder`."""

    command = (sys.executable, str(ROOT / "manage.py"))

    def __init__(self, folder, **environment):
        self.folder = Path(folder)
        ours = ("DJANGO_SETTINGS_MODULE", "DATABASE_URL", "EMAIL_URL", "STADTTOR_")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.environment |= {
            "STADTTOR_DATA_DIR": str(self.folder / "data"),
            "STADTTOR_ALLOWED_NETWORKS": "127.0.0.0/8",
            **environment,
        }
        self.started = []

    @classmethod
    def on_test_database(cls, folder):
        from django.conf import settings
        from django.db import connection

        name = connection.settings_dict["NAME"]
        if connection.vendor == "sqlite":
            url = f"sqlite:///{name}"
        else:
            url = urlsplit(os.environ["DATABASE_URL"])._replace(path=f"/{name}").geturl()
        return cls(folder, DATABASE_URL=url, STADTTOR_DATA_DIR=str(settings.STADTTOR_DATA_DIR))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self.started:
            self.kill(process)
            print(process.log.read_text(errors="replace")[-5000:], end="")  # pytest shows it on failure

    def run(self, *arguments, **environment):
        return subprocess.run(
            [*self.command, *arguments],
            env=self.environment | environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def json(self, *arguments, **environment):
        result = self.run(*arguments, "--json", **environment)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def start(self, *arguments, **environment):
        log = self.folder / f"{arguments[0]}-{len(self.started)}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*self.command, *arguments],
                env=self.environment | environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        process.log = log
        self.started.append(process)
        return process

    def listen(self, command="web", *arguments, port=None, **environment):
        """Start `web`, `serve` or `demo` and wait for its port. The process gets a `url`."""
        port = port or free_port()
        process = self.start(command, "--bind", f"127.0.0.1:{port}", *arguments, **environment)
        wait_for(lambda: is_listening(port) or process.poll() is not None, 90, f"{command} to listen")
        assert process.poll() is None, process.log.read_text()
        process.url = f"http://127.0.0.1:{port}"
        return process

    def kill(self, process):
        if not getattr(process, "killed", False):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            process.killed = True
