"""An installation with the catalogue of docs/adopting.md, and the product beside it, changed as that guide says."""

import shutil
import sys
from contextlib import contextmanager
from uuid import uuid4

import requests

from stadttor_client import Operator
from tests.support import guides
from tests.support.installations import new_installation
from tests.support.processes import ROOT, free_port, is_listening, wait_for
from tests.support.receiver import answer

GUIDE = "adopting.md"
CLIENT = str(ROOT / "clients/python")


def write_catalog(folder):
    (folder / "catalogs").mkdir()
    (folder / "catalogs/bikes.json").write_text(guides.blocks(GUIDE, r"1\. Describe your product", "json")[0])
    return folder / "catalogs"


def write_product(folder):
    shutil.copytree(ROOT / "tests/clients/product", folder, dirs_exist_ok=True)
    files = guides.files(GUIDE)
    (folder / "fleet/api.py").write_text(files["fleet/api.py"])
    with (folder / "settings.py").open("a") as settings:
        settings.write(files["settings.py"])


class Stadttor:
    def __init__(self, processes):
        processes.environment["STADTTOR_CATALOG_DIR"] = str(write_catalog(processes.folder))
        self.processes, self.port = processes, free_port()
        self.key = processes.json("issueoperatorkey", "Tests")["key"]
        self.publishing_key = processes.json("issueoperatorkey", "Product", "--scope", "publish")["key"]
        self.start()
        self.url = self.web.url
        self.operator = Operator(self.url, self.key)

    def start(self):
        self.web = self.processes.listen("web", "--workers", "1", port=self.port)

    def kill(self):
        self.processes.kill(self.web)
        wait_for(lambda: not is_listening(self.port))

    def new_city(self, **fields):
        return self.operator.put_city(f"city-{uuid4().hex[:8]}", name="City", **fields)["slug"]

    def new_key(self, city, scopes=("read:bikes",), **fields):
        application = self.operator.create_application(city, name=uuid4().hex)
        return self.operator.create_key(city, application=application["id"], scopes=scopes, **fields)

    def feed(self, city, **fields):
        """All the city's events."""
        headers, events, query = bearer(self.new_key(city, **fields)), [], {"limit": 500}
        while page := requests.get(f"{self.url}/v1/events", query, headers=headers).json()["data"]:
            events += page
            query["after"] = page[-1]["id"]
        return events

    def forward(self, handler):
        """Pass on what a `Receiver` got, and give the behaviour that would pass the answer back."""
        got = handler.received
        response = requests.post(self.url + got.path, got.body, headers=dict(got.headers))
        return answer(response.status_code, response.content)


@contextmanager
def product_beside(stadttor, folder):
    """`Processes` that run the product's manage.py, on a database of its own of the kind that the tests run on."""
    write_product(folder)
    with new_installation(folder) as product:
        product.command = (sys.executable, "manage.py")
        product.environment |= {
            "PYTHONPATH": CLIENT,
            "STADTTOR_URL": stadttor.url,
            "STADTTOR_OPERATOR_KEY": stadttor.publishing_key,
        }
        output_of(product.run("migrate"))
        yield product


def serve(product, **environment):
    port = free_port()
    process = product.start("runserver", "--noreload", f"127.0.0.1:{port}", **environment)
    wait_for(lambda: is_listening(port) or process.poll() is not None, 60)
    process.url = f"http://127.0.0.1:{port}"
    return process


def output_of(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def bearer(key):
    return {"Authorization": f"Bearer {key['key']}"}


def origin_of(receiver):
    return f"http://127.0.0.1:{receiver.port}"
