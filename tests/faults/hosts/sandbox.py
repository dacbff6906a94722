"""The trial is the first process of its own network, mount, process and IPC namespaces.

They have no names and no link to the machine's. When the trial ends, in whatever way, the kernel removes every process,
host and mount in them.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.postgres import find_programs
from tests.support.processes import ROOT

_UNSHARE = ["unshare", "--net", "--mount", "--ipc", "--pid", "--mount-proc", "--kill-child"]


def find_libfaketime():
    places = ("lib*/faketime", "lib/*/faketime")
    return next((found for place in places for found in Path("/usr").glob(f"{place}/libfaketimeMT.so.1")), None)


def what_is_missing():
    """Why the trial cannot run here, or nothing."""
    needs = {
        "root": os.geteuid() == 0,
        "util-linux": all(map(shutil.which, ["unshare", "nsenter", "setpriv"])),
        "iproute2": shutil.which("ip"),
        "nftables": shutil.which("nft"),
        "libfaketime": find_libfaketime(),
        "PostgreSQL's server programs": find_programs(),
    }
    if missing := [name for name, found in needs.items() if not found]:
        return f"the trial on several hosts needs {', '.join(missing)}"
    if refusal := subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True, timeout=60).stderr:
        return f"the trial on several hosts needs the right to make namespaces ({refusal.strip()})"
    return None


def run_trial(time_limit, **plan):
    """The figures, and the counts of broken promises. `plan` has the fields of `Trial`. Progress goes to stderr."""
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment.pop("DATABASE_URL", None)
    with tempfile.TemporaryDirectory(prefix="stadttor-hosts-") as folder:
        command = [sys.executable, "-m", "tests.faults.hosts", folder, json.dumps(plan)]
        result = subprocess.run(
            ["setpriv", "--pdeathsig=KILL", *_UNSHARE, *command],
            env=environment | {"TMPDIR": folder, "DJANGO_SETTINGS_MODULE": "tests.settings"},
            cwd=ROOT,
            stdout=subprocess.PIPE,
            check=True,
            timeout=time_limit,
        )
    return json.loads(result.stdout)
