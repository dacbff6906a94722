"""The file in which `listen` keeps its place in the feed."""

import os
import sys
from pathlib import Path
from uuid import UUID

import msgspec

from project.listen.client import Me, Stop


class Place(msgspec.Struct):
    municipality_id: UUID
    livemode: bool
    after: str | None
    """The last event that was dealt with. None is the start of the feed."""
    profile: str = ""
    """What the receiver has been getting. Like an endpoint's, it stays when the server's default changes."""


class StateFile:
    """One process at a time uses it. After a crash or a power cut it holds the old place or the new, never a part."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        try:
            text = self._read_locked()
            self.place = msgspec.json.decode(text, type=Place) if text.strip() else None
        except BlockingIOError:
            raise Stop(f"Another `stadttor listen` is using {self.path}.") from None
        except OSError as error:
            raise Stop(f"{self.path} cannot be used: {error.strerror}.") from None
        except ValueError:
            raise Stop(f"{self.path} is damaged, or is not a state file. It was left as it is.") from None

    def check_belongs_to(self, me: Me) -> None:
        if self.place and (self.place.municipality_id, self.place.livemode) != (me.municipality.id, me.livemode):
            raise Stop(f"{self.path} was made with a key of another city or mode. Give each its own file.")

    def save(self, me: Me, after: str | None, profile: str) -> None:
        place, draft = Place(me.municipality.id, me.livemode, after, profile), Path(f"{self.path}.new")
        try:
            with draft.open("wb") as file:
                file.write(msgspec.json.encode(place) + b"\n")
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
            if self.place is None:
                _sync_folder(self.path.parent)
        except OSError as error:
            raise Stop(f"{self.path} cannot be written: {error.strerror}.") from None
        self.place = place

    def _read_locked(self) -> bytes:
        """The lock is on a file of its own, since saving replaces this one. It ends with the process."""
        if self.path.exists() and not self.path.is_file():
            raise Stop(f"{self.path} is not a file.")
        self._lock = Path(f"{self.path}.lock").open("ab")  # noqa: SIM115
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return self.path.read_bytes() if self.path.exists() else b""


def _sync_folder(folder: Path) -> None:
    """Losing a later save only repeats events. Losing the file would skip some."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
