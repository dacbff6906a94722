"""How many of the product's processes run, and how they end."""

import os
import signal
import threading
import time
from collections.abc import Callable

DEFAULT_WORKERS = min(os.cpu_count() or 1, 2)


def on_stop_signal(handle: Callable[[], object]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_details: handle())


def end_with_parent(parent: int, by: signal.Signals) -> None:
    """Send this process the signal once its parent is gone, so that `kill -9` leaves no orphans."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os.kill(os.getpid(), by)

    threading.Thread(target=watch, daemon=True).start()
