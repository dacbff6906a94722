"""What the processes of a worker share: the word to stop, and how they sit out a database outage."""

import logging
import mmap
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import Error, connection

logger = logging.getLogger(__name__)


class Flag:
    """Shared with forked children. Unlike `multiprocessing.Event` it has no lock that a killed one could keep."""

    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        """Become a flag that is not set, and that no process but later children shares."""
        self._memory = mmap.mmap(-1, 1)

    def set(self) -> None:
        self._memory[0] = 1

    def is_set(self) -> bool:
        return self._memory[0] == 1


stop = Flag()


@contextmanager
def surviving_outages() -> Iterator[None]:
    """For one turn of a loop. The next turn gets a new connection."""
    try:
        yield
    except Error as error:
        logger.error("The database failed, trying again: %s", str(error).partition("\n")[0])
        connection.close()
        time.sleep(0.5)
