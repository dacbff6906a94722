"""docs/extending.md, run as it is written. Only the port is changed."""

import json
import shutil

import pytest

from tests.support import guides
from tests.support.processes import ROOT, Processes, free_port

pytestmark = pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")

[CATALOG] = guides.blocks("extending.md", "Publishing over HTTP", "json")


def steps(heading):
    return "".join(guides.blocks("extending.md", heading, "sh")).replace(":8000", f":{free_port()}")


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


def insert(path, before, text):
    path.write_text(path.read_text().replace(before, text + before, 1))


def answers(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith(("{", "["))]


def test_publishing_over_http(tmp_path):
    write(tmp_path / "catalogs/bikes.json", CATALOG)

    with Processes(tmp_path) as processes:
        [event] = answers(guides.follow(processes, steps("Publishing over HTTP")))

    assert (event["type"], event["data"]["station"]) == ("bike.added", "Mühlentor")


def test_adding_an_app(tmp_path):
    for package in ("tenants", "apikeys", "webhooks", "project", "templates"):
        shutil.copytree(ROOT / package, tmp_path / package)
    shutil.copy(ROOT / "manage.py", tmp_path)
    given = {"project/catalogs/bikes.json": CATALOG, "project/bikes/__init__.py": "", **guides.files("extending.md")}
    for name, text in given.items():
        write(tmp_path / name, text)
    insert(tmp_path / "project/settings.py", '    "webhooks",\n', '    "project.bikes",\n')
    insert(tmp_path / "project/api.py", "urlpatterns =", guides.blocks("extending.md", "4. A route", "python")[-1])

    with Processes(tmp_path) as processes:
        script = "stadttor makemigrations bikes\n" + steps("5. Try it")
        bike, listed, [event], security = answers(guides.follow(processes, script, checkout=tmp_path))

    assert listed == [bike]
    assert event["data"] == {"id": bike["id"], "station": "Mühlentor"}
    assert security == [{"apiKey": ["write:fleet"]}]
