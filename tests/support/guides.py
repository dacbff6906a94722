"""The code blocks of the guides in docs/, and a shell to follow them in."""

import os
import re
import shlex
import sys
import textwrap

from tests.support.processes import ROOT

_BLOCK = re.compile(r"^( *)```(\w+)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(name, heading, language):
    """The blocks from that heading to the next one of the second level."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^## |\Z)", page(name), re.MULTILINE | re.DOTALL)[1]
    return [textwrap.dedent(code) for _indent, kind, code in _BLOCK.findall(section) if kind == language]


def files(name):
    """The blocks that name their file in a comment on their first line."""
    named = (re.match(r"(?:#|//) (\S+\.\w+)\n.*", code, re.DOTALL) for *_start, code in _BLOCK.findall(page(name)))
    return {found[1]: found[0] for found in named if found}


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
