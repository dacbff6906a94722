"""The reference pages name all that exists, and point to headings that do."""

import re

from apikeys import scopes
from apikeys.api.errors import STATUSES
from tests.support.guides import page
from tests.support.processes import ROOT, Processes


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


def test_every_link_to_a_heading_finds_it():
    links = [
        (target or source.name, anchor)
        for source in (ROOT / "docs").glob("*.md")
        for target, anchor in re.findall(r"\]\(([\w.-]*)#([^)]+)\)", source.read_text())
    ]

    assert links
    assert [(target, anchor) for target, anchor in links if anchor not in anchors(target)] == []
