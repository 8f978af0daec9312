"""Ctrl-C stops a command wherever it lands."""

import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = """
import gc, signal, time
from ranni_datasets.commands import command_group

signal.signal(signal.SIGINT, signal.default_int_handler)
app = command_group("")

def interrupt_once(*_):
    gc.callbacks.clear()
    signal.raise_signal(signal.SIGINT)

@app.command()
def work():
    {action}
    time.sleep(30)

app(["work"])
"""
# Compiled modules clear whatever error an optional import raises.
CARELESS_MODULE = """
import signal
try:
    signal.raise_signal(signal.SIGINT)
except BaseException:
    pass
"""


@pytest.mark.parametrize(
    "action", ["gc.callbacks.append(interrupt_once); gc.collect()", "import careless"]
)
def test_ctrl_c_in_a_collector_callback_or_an_import_stops_the_command(action):
    Path("careless.py").write_text(CARELESS_MODULE)
    command = [sys.executable, "-c", COMMAND.format(action=action)]
    stopped = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (stopped.returncode, stopped.stderr.strip()) == (130, "")
