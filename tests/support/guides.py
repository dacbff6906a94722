"""The code blocks of the guides in docs/, and a shell to follow them in."""

import os
import re
import shlex
import shutil
import sys
import textwrap

from tests.support.processes import ROOT

_BLOCK = re.compile(r"^( *)```(\w+)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def page(name):
    """A page of docs/ by its name, or any other by its absolute path."""
    return (ROOT / "docs" / name).read_text()


def blocks(name, heading, language):
    """The blocks from that heading to the next one of the second level."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^## |\Z)", page(name), re.MULTILINE | re.DOTALL)[1]
    return [textwrap.dedent(code) for _indent, kind, code in _BLOCK.findall(section) if kind == language]


def files(name):
    """The blocks that name their file in a comment on their first line."""
    named = (re.match(r"(?:#|//) (\S+\.\w+)\n.*", code, re.DOTALL) for *_start, code in _BLOCK.findall(page(name)))
    return {found[1]: found[0] for found in named if found}


def copy_source(checkout):
    for package in ("tenants", "apikeys", "webhooks", "project", "templates"):
        shutil.copytree(ROOT / package, checkout / package)
    shutil.copy(ROOT / "manage.py", checkout)


def add_bikes_app(checkout, docs):
    """Edit the checkout as "Adding an app" says in the guide of version 1.0.0, which is in `docs`."""
    guide = docs / "extending.md"
    [catalog] = blocks(guide, "Publishing over HTTP", "json")
    (checkout / "project/bikes").mkdir()
    for name, text in {"project/catalogs/bikes.json": catalog, "project/bikes/__init__.py": "", **files(guide)}.items():
        (checkout / name).write_text(text)
    _insert(checkout / "project/settings.py", '    "webhooks",\n', '    "project.bikes",\n')
    _insert(checkout / "project/api.py", "urlpatterns =", blocks(guide, "4. A route", "python")[-1])


def _insert(path, before, text):
    path.write_text(path.read_text().replace(before, text + before, 1))


def follow(processes, script, checkout=ROOT):
    """Run the script in bash, with `stadttor` on the PATH, and return all that was printed."""
    command = processes.folder / "bin" / "stadttor"
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(checkout / "manage.py")])} "$@"\n')
    command.chmod(0o755)
    (processes.folder / "steps").write_text(script.replace("--retry 5", "--retry 8"))  # tests share the machine
    path = os.pathsep.join([str(command.parent), os.environ["PATH"]])
    processes.command = ("bash", "-eo", "pipefail")
    shell = processes.start("steps", PATH=path, STADTTOR_ALLOWED_NETWORKS="", STADTTOR_DATA_DIR="")
    assert shell.wait(300) == 0, shell.log.read_text()
    return shell.log.read_text()
