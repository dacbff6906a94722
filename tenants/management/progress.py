"""Shows that a long command is moving."""

import time

from django.core.management.base import OutputWrapper


class ProgressLines:
    """A line every two seconds at most, and none for a command that is quicker. Stdout is for the result."""

    def __init__(self, output: OutputWrapper) -> None:
        self._output = output
        self._last = time.monotonic()

    def __call__(self, what: str, count: int) -> None:
        if time.monotonic() - self._last >= 2:
            self._last = time.monotonic()
            self._output.write(f"{what}: {count:,} …", style_func=str)
