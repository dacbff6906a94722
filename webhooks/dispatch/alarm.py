import os
from contextlib import suppress


class Alarm:
    """Ends the loop's wait when there is something to do. Any thread may ring it."""

    def __init__(self) -> None:
        self.reading_end, self._writing_end = os.pipe()
        os.set_blocking(self.reading_end, False)
        self._has_rung = False

    def ring(self) -> None:
        if not self._has_rung:
            self._has_rung = True
            os.write(self._writing_end, b".")

    def clear(self) -> None:
        with suppress(BlockingIOError):
            os.read(self.reading_end, 4096)
        self._has_rung = False

    def close(self) -> None:
        os.close(self.reading_end)
        os.close(self._writing_end)
