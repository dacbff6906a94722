import json
from io import StringIO
from types import SimpleNamespace

import pytest
from django.core.management import CommandError, call_command


@pytest.fixture
def importdata(db, tmp_path):
    """Runs the command on lines, which are objects or text, or on the bytes of a whole file."""

    def run(lines, *options):
        if not isinstance(lines, bytes):
            lines = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines).encode()
        (file := tmp_path / "data.jsonl").write_bytes(lines)
        stdout, stderr, refusal = StringIO(), StringIO(), None
        try:
            call_command("importdata", file, "--json", *options, stdout=stdout, stderr=stderr)
        except CommandError as error:
            refusal = str(error)
        remarks = [line for line in stderr.getvalue().splitlines() if not line.endswith("…")]
        return SimpleNamespace(counts=json.loads(stdout.getvalue() or "{}"), remarks=remarks, refusal=refusal)

    return run
