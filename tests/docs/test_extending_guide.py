"""docs/extending.md, run as it is written. Only the port is changed."""

import json
import shutil

import pytest

from tests.support import guides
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


def test_adding_an_app(tmp_path):
    guides.copy_source(tmp_path)
    guides.add_bikes_app(tmp_path)

    with Processes(tmp_path) as processes:
        script = "stadttor makemigrations bikes\n" + steps("5. Try it")
        bike, listed, [event], security = answers(guides.follow(processes, script, checkout=tmp_path))

    assert listed == [bike]
    assert event["data"] == {"id": bike["id"], "station": "Mühlentor"}
    assert security == [{"apiKey": ["write:fleet"]}]
