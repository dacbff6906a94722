"""`stadttor backup` and `stadttor restore`, and dumps that are made without them."""

import shutil
import stat
import subprocess
from contextlib import ExitStack

import pytest
from cryptography.fernet import Fernet
from django.core.exceptions import ValidationError
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from tenants import backups
from tenants.runtime import installation
from tests.support.installations import as_new_role, new_installation, refusal_of
from tests.support.postgres import find_programs
from tests.support.rows import fill
from tests.upgrade.tables import read_tables

SEEN_WITHOUT_A_CITY = """
from django.db import connection
print(connection.cursor().execute("SELECT count(*) FROM apikeys_application").fetchall())
"""


@pytest.fixture
def backup(transactional_db, city, other_city, tmp_path):
    fill(city, "alpha")
    fill(other_city, "bravo")
    installation.prepare()
    backups.back_up(tmp_path / "backup")
    return tmp_path / "backup"


@pytest.fixture
def empty(tmp_path, settings):
    """Makes an installation that has the test database's secrets and no data. On PostgreSQL, `role` connects."""

    def make(role=""):
        folder = tmp_path / f"restored-{len(list(tmp_path.iterdir()))}"
        shutil.copytree(settings.STADTTOR_DATA_DIR, folder / "data", ignore=shutil.ignore_patterns("*sqlite*"))
        on_postgresql = connection.vendor == "postgresql"
        return stack.enter_context(as_new_role(folder, role) if on_postgresql else new_installation(folder))

    with ExitStack() as stack:
        yield make


def contents(processes):
    return {table: sorted(map(repr, rows)) for table, rows in read_tables(processes).items()}


def run_tool(name, processes, *arguments):
    command = [find_programs() / name, f"--dbname={processes.environment['DATABASE_URL']}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_every_row_comes_back_and_can_be_backed_up_again(backup, processes, empty, settings):
    restored = empty()

    assert restored.json("restore", backup)["migration_needed"] is False

    stored = contents(restored)
    assert stored == contents(processes)
    assert restored.json("listkeys", "bedorf") == processes.json("listkeys", "bedorf") != {"data": []}
    again = restored.json("backup", "again")
    assert again["rows"] == sum(map(len, stored.values())) > 100
    assert "secret key and the encryption keys are not in it" in again["note"]
    assert stat.S_IMODE((restored.folder / "again").stat().st_mode) == 0o600
    assert "not empty" in refusal_of(restored.run("restore", backup))


def test_a_refused_restore_leaves_the_database_empty(backup, empty, tmp_path):
    restored, whole = empty(), backup.read_bytes()
    other_kind = b"PGDMP" if connection.vendor == "sqlite" else b"SQLite format 3\0"
    files = {"cut": whole[:-3000], "stub": whole[:200], "text": b"SELECT 1;", "other": other_kind}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    for variable in ("STADTTOR_SECRET_KEY", "STADTTOR_ENCRYPTION_KEYS"):
        assert variable in refusal_of(restored.run("restore", backup, **{variable: Fernet.generate_key().decode()}))
    causes = {"cut": ("damaged", "end of file"), "text": ("not a file that",), "other": ("is a backup of",)}
    for name, wordings in {**causes, "stub": ("damaged", "cannot be read as"), "missing": ("No such file",)}.items():
        refusal = refusal_of(restored.run("restore", tmp_path / name))
        assert any(wording in refusal for wording in wordings), refusal

    assert "holds no Stadttor data" in refusal_of(restored.run("backup", "nothing"))
    assert read_tables(restored) == {}


def test_a_backup_of_a_newer_version_is_refused(transactional_db, empty, tmp_path):
    installation.prepare()
    recorder = MigrationRecorder(connection)
    recorder.record_applied("webhooks", "9000_of_a_later_version")
    try:
        backups.back_up(tmp_path / "backup")
    finally:
        recorder.record_unapplied("webhooks", "9000_of_a_later_version")

    assert "newer version" in refusal_of(empty().run("restore", tmp_path / "backup"))


def test_no_earlier_backup_is_overwritten(db, tmp_path):
    (tmp_path / "backup").write_text("earlier")

    with pytest.raises(ValidationError, match="exists"):
        backups.back_up(tmp_path / "backup")
    assert (tmp_path / "backup").read_text() == "earlier"


@pytest.mark.postgresql
def test_a_dump_that_lacks_rows_is_noticed_and_deleted(transactional_db, city, tmp_path, monkeypatch):
    installation.prepare()
    run = backups.postgresql._run

    def forgetful(program, *arguments, **options):
        return run(program, *arguments, *(["--exclude-table-data=tenants_plan"] * (program == "pg_dump")), **options)

    monkeypatch.setattr(backups.postgresql, "_run", forgetful)
    with pytest.raises(ValidationError, match=r"0 of the 1 rows of public\.tenants_plan"):
        backups.back_up(tmp_path / "backup")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.postgresql
def test_no_dump_by_the_owner_succeeds_without_the_cities_rows(backup, empty, tmp_path):
    restored = empty()
    restored.json("restore", backup)

    dump = run_tool("pg_dump", restored, "--enable-row-security", f"--file={tmp_path}/dump")

    assert (dump.returncode, "stadttor backup" in dump.stderr) == (1, True), dump.stderr


@pytest.mark.postgresql
@pytest.mark.parametrize("role", ["BYPASSRLS", "SUPERUSER"])
def test_tables_restored_by_a_role_that_bypasses_the_policies_work_and_stay_guarded(backup, empty, role):
    restored = empty(role)

    assert run_tool("pg_restore", restored, "--no-owner", "--exit-on-error", backup).returncode == 0

    assert len(restored.json("listcities")["data"]) == 2
    assert restored.run("shell", "--no-imports", "-c", SEEN_WITHOUT_A_CITY).stdout == "[(0,)]\n"
