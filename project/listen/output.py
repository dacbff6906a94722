"""What `listen` prints: results on standard output, and notes on standard error."""

import sys


def print_line(body: bytes) -> None:
    sys.stdout.buffer.write(body + b"\n")
    sys.stdout.flush()


def note(text: str) -> None:
    sys.stderr.write(f"{text}\n")
    sys.stderr.flush()


def say(text: str) -> None:
    print_line(text.encode())
