"""Hosts on a bridge. The trial's own namespace holds the bridge, and is the host of the vendors and their receivers."""

import errno
import os
import re
import subprocess
from contextlib import contextmanager
from ipaddress import ip_network

import psutil

from tests.faults.hosts.sandbox import find_libfaketime

SUBNET = ip_network("10.77.0.0/24")


def _run(*command, script=None):
    return subprocess.run(command, input=script, text=True, check=True, stdout=subprocess.PIPE, timeout=120).stdout


def _mount_memory(folder, megabytes, mode):
    _run("mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode={mode}", "trial", folder)


class Host:
    def __init__(self, name, address, folder):
        self.name, self.address, self.folder = name, str(address), folder
        self.enter = ()
        """Put before a command, this runs it on the host."""
        self.disk = None
        folder.mkdir()
        folder.chmod(0o755)
        self.set_clock(0)

    def run(self, *command, script=None):
        return _run(*self.enter, *command, script=script)

    @property
    def with_own_clock(self):
        """The environment of a process that follows `set_clock`. As on a real host, the monotonic clock stays."""
        return {
            "LD_PRELOAD": str(find_libfaketime()),
            "FAKETIME_TIMESTAMP_FILE": str(self.folder / "clock"),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            # With that fix, a timed wait on the monotonic clock ends at once, and threads spin for the interpreter.
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
        }

    def set_clock(self, seconds_ahead):
        self.seconds_ahead = seconds_ahead
        (draft := self.folder / "next-clock").write_text(f"{seconds_ahead:+}\n")
        draft.replace(self.folder / "clock")

    def add_disk(self, megabytes):
        self.disk = self.folder / "disk"
        self.disk.mkdir()
        _mount_memory(self.disk, megabytes, "755")

    @contextmanager
    def disk_full(self):
        assert self.disk.is_mount()
        ballast, chunk = self.disk / "ballast", bytes(2**20)
        try:
            with ballast.open("wb", buffering=0) as file:
                while True:
                    file.write(chunk)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        yield
        ballast.unlink()


class Network:
    def __init__(self, folder):
        is_connected = any(link.isup for link in psutil.net_if_stats().values())
        assert (os.getpid(), is_connected) == (1, False), "only `sandbox.run_trial` may start this"
        _mount_memory(folder, 256, "755")
        _mount_memory("/dev/shm", 256, "1777")  # what killed processes leave there then ends with the trial
        self._folder, self._addresses = folder, SUBNET.hosts()
        self.packets_dropped = 0
        self.outside = Host("outside", next(self._addresses), folder / "outside")
        self.hosts = [self.outside]
        _run("ip", "link", "add", "name", "switch", "address", "02:00:00:00:00:01", "type", "bridge")
        self._bring_up(self.outside, "switch")

    def add(self, name):
        host = Host(name, next(self._addresses), self._folder / name)
        (namespace := host.folder / "net").touch()
        _run("unshare", f"--net={namespace}", "true")
        host.enter = ("nsenter", f"--net={namespace}")
        _run("ip", "link", "add", "name", name, "type", "veth", "peer", "name", "eth0", "netns", namespace)
        _run("ip", "link", "set", "dev", name, "master", "switch", "up")
        self._bring_up(host, "eth0")
        self.hosts.append(host)
        return host

    @contextmanager
    def cut(self, host, *others):
        """Packets between the host and the others are dropped where they arrive, so no sender gets an error."""
        sources = {host: others, **dict.fromkeys(others, (host,))}
        for target, senders in sources.items():
            rules = "".join(f"ip saddr {sender.address} counter drop\n" for sender in senders)
            table = f"table inet cut {{\nchain input {{\ntype filter hook input priority 0\n{rules}}}\n}}\n"
            target.run("nft", "-f", "-", script=table)
        yield
        for target in sources:
            counters = target.run("nft", "list table inet cut")
            self.packets_dropped += sum(map(int, re.findall(r"packets (\d+)", counters)))
            target.run("nft", "delete table inet cut")

    def _bring_up(self, host, link):
        address = f"address add {host.address}/{SUBNET.prefixlen} dev {link}"
        host.run("ip", "-batch", "-", script=f"link set dev lo up\n{address}\nlink set dev {link} up\n")
