"""An installation that version 1.0.0 filled, and that the present code then took over."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import guides
from tests.support.installations import new_installation
from tests.support.processes import ROOT
from tests.support.receiver import Receiver, answer
from tests.upgrade.tables import read_tables

RELEASE = "11429940c4721ec7eed8fbe479685f7625fe678c"


def unpack_release(folder):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"needs commit {RELEASE} in the checkout: {archive.stderr.decode().strip()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))


def output_of(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="package")
def upgraded(tmp_path_factory):
    """Both versions have the app from the guide of 1.0.0, with the migration that 1.0.0 made for it."""
    folder = tmp_path_factory.mktemp("upgrade")
    old, new = folder / "old", folder / "new"
    unpack_release(old)
    guides.copy_source(new)
    for checkout in (old, new):
        guides.add_bikes_app(checkout, docs=old / "docs")
    script = shutil.copy(Path(__file__).with_name("written_by_1_0_0.py"), old)

    with new_installation(folder) as processes, Receiver() as receiver:
        receiver.script = [answer(), answer(), answer(503, b"Token sesame-42 has expired")]
        processes.command = (sys.executable,)
        output_of(processes.run(old / "manage.py", "makemigrations", "bikes"))
        facts = json.loads(output_of(processes.run(script, receiver.url, DJANGO_SETTINGS_MODULE="project.settings")))
        receiver.requests.clear()
        tables_before = read_tables(processes)

        shutil.copytree(old / "project/bikes/migrations", new / "project/bikes/migrations")
        processes.command = (sys.executable, str(new / "manage.py"))
        output_of(processes.run("migrate"))
        cities = processes.json("listcities")["data"]
        tables_after = read_tables(processes)
        yield SimpleNamespace(
            **facts,
            processes=processes,
            receiver=receiver,
            cities=cities,
            tables_before=tables_before,
            tables_after=tables_after,
            url=processes.listen("web").url,
        )
