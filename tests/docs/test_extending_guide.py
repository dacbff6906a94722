"""docs/extending.md, run as it is written. Only the port is changed."""

import json
import shutil

import pytest

from tests.support import guides
from tests.support.catalogs import write_bikes_package
from tests.support.processes import Processes, free_port

pytestmark = pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")

[CATALOG] = guides.blocks("extending.md", "Publishing over HTTP", "json")


def steps(heading):
    return "".join(guides.blocks("extending.md", heading, "sh")).replace(":8000", f":{free_port()}")


def answers(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith(("{", "["))]


def test_publishing_over_http(tmp_path):
    (tmp_path / "catalogs").mkdir()
    (tmp_path / "catalogs/bikes.json").write_text(CATALOG)

    with Processes(tmp_path) as processes:
        [event] = answers(guides.follow(processes, steps("Publishing over HTTP")))

    assert (event["type"], event["data"]["station"]) == ("bike.added", "Mühlentor")


def test_adding_a_package(tmp_path):
    write_bikes_package(tmp_path)

    with Processes(tmp_path) as processes:
        bike, listed, [event], security = answers(guides.follow(processes, steps("6. Try it")))

    assert listed == [bike]
    assert event["data"] == {"id": bike["id"], "station": "Mühlentor"}
    assert security == [{"apiKey": ["write:fleet"]}]
