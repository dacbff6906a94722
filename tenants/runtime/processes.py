"""How many of the product's processes run, and how they end."""

import os
import signal
import threading
import time
from collections.abc import Callable

DEFAULT_WORKERS = min(os.cpu_count() or 1, 2)
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def on_stop_signal(handle: Callable[[], object]) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_details: handle())
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)


def defer_stop_signals_in_children() -> None:
    """A forked child gets them once it calls `on_stop_signal`. Until then its parent's handler would swallow them."""
    masks: list[set[int | signal.Signals]] = []
    os.register_at_fork(
        before=lambda: masks.append(signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)),
        after_in_parent=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, masks.pop()),
    )


def pass_on_one_stop_signal() -> None:
    """Give the handler that is installed next the first stop signal, and no other.

    Ctrl+C reaches a child twice: from the terminal and from its parent. granian's handler can block for ever on a
    second call, and does not run for a signal that lands on another thread than the main one. So the signals stay
    blocked, and one thread takes the first. If that comes before the handler is there, it waits for it.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    inherited = signal.getsignal(signal.SIGTERM)

    def wait() -> None:
        number = signal.sigwait(_STOP_SIGNALS)
        while (handler := signal.getsignal(signal.SIGTERM)) is inherited or not callable(handler):
            time.sleep(0.01)
        handler(number, None)

    threading.Thread(target=wait, daemon=True).start()


def end_with_parent(parent: int, by: signal.Signals) -> None:
    """Send this process the signal once its parent is gone, so that `kill -9` leaves no orphans."""

    def watch() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)  # they are for another thread
        while os.getppid() == parent:
            time.sleep(1)
        os.kill(os.getpid(), by)

    threading.Thread(target=watch, daemon=True).start()
