import shutil
import subprocess
import sys

import polib
import pytest

from tests.support.processes import ROOT, Processes

SOURCE = ["tenants", "apikeys", "webhooks", "project", "templates"]


def catalogues(root):
    return sorted(path for folder in SOURCE for path in (root / folder).rglob("django.po"))


def translations(entries):
    return {(entry.msgctxt, entry.msgid): entry.msgstr or entry.msgstr_plural for entry in entries}


@pytest.mark.skipif(not shutil.which("xgettext"), reason="needs GNU gettext")
def test_every_string_in_the_source_has_a_german_translation(tmp_path):
    for folder in SOURCE:
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "manage.py", tmp_path)
    command = [sys.executable, "manage.py", "messages"]
    subprocess.run(command, cwd=tmp_path, env=Processes(tmp_path).environment, check=True)

    missing = [
        f"{path.parents[3].name}: {entry.msgid}"
        for path in catalogues(tmp_path)
        for entry in polib.pofile(path)
        if not entry.translated()
    ]
    assert catalogues(tmp_path)
    assert missing == [], "run `make messages`, translate these, and run it again"


@pytest.mark.parametrize("path", catalogues(ROOT), ids=lambda path: path.parents[3].name)
def test_the_compiled_catalogue_is_current(path):
    compiled = polib.mofile(path.with_suffix(".mo"))
    assert translations(compiled) == translations(polib.pofile(path).translated_entries()), "run `make messages`"
