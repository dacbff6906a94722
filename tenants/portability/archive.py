"""Reading an export, and refusing one that is not whole."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from django.core.exceptions import ValidationError

from tenants.portability import manifest

LONGEST_LINE = 64 << 20


class Archive:
    def __init__(self, zip_file: zipfile.ZipFile) -> None:
        self._zip = zip_file
        # Someone who unpacks an export to look at it often packs it again with its folder.
        found = [PurePosixPath(name) for name in zip_file.namelist() if PurePosixPath(name).name == manifest.NAME]
        if len(found) != 1:
            raise ValidationError(f"This is not a city's export: it must hold one {manifest.NAME}.")
        self._folder = found[0].parent
        text = b"".join(self._lines(manifest.NAME))
        try:
            if msgspec.json.decode(text, type=manifest.Versioned).format > manifest.FORMAT:
                raise ValidationError("A newer version of Stadttor made this export. Upgrade this installation first.")
            self.manifest = msgspec.json.decode(text, type=manifest.Manifest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise ValidationError(f"{manifest.NAME} is damaged: {error}") from None

    def rows(self, entry: manifest.TableEntry) -> Iterator[tuple[str, int, dict[str, Any]]]:
        """Each with its place, for messages, and its size in bytes."""
        count = 0
        for number, line in enumerate(self._lines(entry.file), 1):
            if line.strip():
                place, count = f"{entry.file}, line {number}", count + 1
                try:
                    yield place, len(line), msgspec.json.decode(line, type=dict)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    raise ValidationError(f"{place}: {error}") from None
        if count != entry.rows:
            raise ValidationError(f"{entry.file} has {count} rows, but the export was made with {entry.rows}.")

    def _lines(self, name: str) -> Iterator[bytes]:
        try:
            with self._zip.open(str(self._folder / name)) as file:
                while line := file.readline(LONGEST_LINE):
                    if len(line) == LONGEST_LINE:
                        raise ValidationError(f"{name} has a line of more than {LONGEST_LINE >> 20} MB.")
                    yield line
        except KeyError:
            raise ValidationError(f"The export lacks {name}.") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise ValidationError(f"{name} cannot be unpacked: {error}") from None


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        zip_file = zipfile.ZipFile(path)
    except OSError as error:
        raise ValidationError(f"{path} cannot be read: {error.strerror}.") from None
    except zipfile.BadZipFile:
        raise ValidationError(f"{path} is not a zip file, or its end is missing.") from None
    with zip_file:
        yield Archive(zip_file)
