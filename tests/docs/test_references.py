"""The reference pages name all that exists, and point to files and headings that do."""

import re

from apikeys import scopes
from apikeys.api.errors import STATUSES
from project import __version__
from tests.support.guides import page
from tests.support.processes import ROOT, Processes

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("clients/*/README.md")]


def missing_from(name, words):
    assert words
    return [word for word in words if not re.search(rf"[` ]{re.escape(word)}[` ]", page(name))]


def test_every_scope_error_and_route(client):
    routes = [re.sub(r"\{\w+\}", "{id}", path[1:]) for path in client.get("/v1/openapi.json").json()["paths"]]

    assert missing_from("api.md", [*scopes.registry, *STATUSES, *routes]) == []


def test_every_variable_and_command(tmp_path):
    variables = re.findall(r'env\.read\(\s*"(\w+)"', (ROOT / "project/settings.py").read_text())
    commands = re.findall(r"^  (\w+)", Processes(tmp_path).run("help").stdout, re.MULTILINE)

    assert missing_from("configuration.md", [*variables, *commands]) == []


def anchors(name):
    headings = re.findall(r"^#+ (.*)", page(name), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_finds_its_file_and_heading():
    links = [
        (source.parent / (target or source.name), anchor)
        for source in PAGES
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([^)]+))?\)", source.read_text())
    ]

    assert links
    assert [target for target, _anchor in links if not target.exists()] == []
    assert [(target, anchor) for target, anchor in links if anchor and anchor not in anchors(target)] == []


def test_every_test_that_a_page_names_exists():
    named = {name for source in PAGES for name in re.findall(r"`([\w/]*test_\w+\.py)`", source.read_text())}
    files = [file.as_posix() for file in ROOT.glob("tests/**/test_*.py")]

    assert named
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []


def test_the_changelog_and_both_clients_have_this_version():
    assert re.search(r"^## (\d\S+)", page(ROOT / "CHANGELOG.md"), re.MULTILINE)[1] == __version__
    assert f'"version": "{__version__}"' in page(ROOT / "clients/javascript/package.json")
    assert f'version = "{__version__}"' in page(ROOT / "clients/python/pyproject.toml")
