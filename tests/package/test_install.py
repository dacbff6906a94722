"""The package as a user gets it, in a new virtual environment. Slow, and needs a package index: `make package`."""

import gzip
import re
import subprocess
import sys
import venv

import pytest
import requests

from tests.support.processes import ROOT, Processes, wait_for
from tests.support.webhooks import SESSION
from webhooks.events import catalog

pytestmark = pytest.mark.package


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("stadttor-*.whl"))


def git_url(folder):
    """The last commit, so this also finds a file that was never added."""
    return f"git+{ROOT.as_uri()}"


def install(folder, *requirements):
    venv.create(folder, with_pip=True)
    run(folder / "bin/pip", "install", "--quiet", "--no-compile", *requirements)
    return folder / "bin"


def demo_in(processes):
    demo = processes.listen("demo")
    return demo, wait_for(lambda: re.search(r"st_live_\w+", demo.log.read_text()), 120)[0]


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_outside_the_checkout(tmp_path, source):
    programs = install(tmp_path / "venv", "--constraint", ROOT / "constraints.txt", source(tmp_path))
    with Processes(tmp_path, PYTHONPATH="", STADTTOR_ALLOWED_NETWORKS="") as processes:
        processes.command = [programs / "stadttor"]
        demo, key = demo_in(processes)
        api = {"headers": {"Authorization": f"Bearer {key}"}}

        for path in ("/admin/login/", "/operator/login/", "/api/docs"):
            page = requests.get(demo.url + path, headers={"Accept-Language": "de"})
            assets = re.findall(r'"(/static/[^"]+)"', page.text)
            assert {page.status_code, *(requests.get(demo.url + asset).status_code for asset in assets)} == {200}
            assert assets
        assert "Passwort vergessen" in requests.get(f"{demo.url}/admin/", headers={"Accept-Language": "de"}).text
        assert b'"@stadttor/sdk"' in gzip.decompress(requests.get(f"{demo.url}/api/sdk.tgz").content)
        types = requests.get(f"{demo.url}/v1/event_types", **api).json()["data"]
        assert {one["name"] for one in types} == catalog.event_types.keys()
        requests.post(f"{demo.url}/v1/events", json={"type": "session.started", "data": SESSION}, **api)
        wait_for(lambda: re.search("signature verified.*session.started", demo.log.read_text()), 60)

    [installed] = (tmp_path / "venv/lib").glob("python*/site-packages")
    shipped = run("git", "ls-files", "tenants", "apikeys", "webhooks", "project", "templates", cwd=ROOT).splitlines()
    assert [name for name in shipped if not (installed / name).exists()] == []


def test_a_generated_client_makes_real_calls(tmp_path):
    programs = install(tmp_path / "venv", "openapi-python-client")
    with Processes(tmp_path) as processes:
        demo, key = demo_in(processes)
        (tmp_path / "zip.yml").write_text("content_type_overrides: {application/zip: application/octet-stream}")
        source = [f"--url={demo.url}/api/v1/openapi.json", "--meta=none", "--output-path=client", "--config=zip.yml"]
        environment = {"PATH": str(programs)}
        run("openapi-python-client", "generate", "--fail-on-warning", *source, cwd=tmp_path, env=environment)

        script = (ROOT / "tests/package/use_client.py").read_text()
        printed = run(programs / "python", "-c", script, f"{demo.url}/api/v1", key, cwd=tmp_path)

    assert printed.split() == ["musterstadt", "True", "session.started", "session.started", "NOT_FOUND"]
