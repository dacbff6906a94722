"""What `pass_on_one_stop_signal` assumes of granian."""

import subprocess
import sys

from tests.support.processes import ROOT, free_port

EARLY_STOP = """
import multiprocessing, os, signal, sys
from granian import Granian, loops
from granian.constants import Interfaces, Loops
from project.serving.web import Loop
from tenants.runtime.processes import end_with_parent, pass_on_one_stop_signal

def load(_target):
    pass_on_one_stop_signal()
    end_with_parent(os.getppid(), signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGTERM)
    os.kill(os.getpid(), signal.SIGINT)
    return print

multiprocessing.set_start_method("fork")
loops.register(Loops.uvloop)(Loop)
Granian("unused:app", port=int(sys.argv[1]), interface=Interfaces.RSGI, loop=Loops.uvloop).serve(target_loader=load)
"""


def test_a_worker_stops_on_two_signals_that_came_before_its_handler_was_there():
    ended = subprocess.run(
        [sys.executable, "-c", EARLY_STOP, str(free_port())], cwd=ROOT, capture_output=True, text=True, timeout=60
    )

    assert "Stopping worker-1" in ended.stdout
    assert "Traceback" not in ended.stderr
