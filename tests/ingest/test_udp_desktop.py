"""Real key presses and real screen capture, on a virtual screen."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from support import BIN
from udp_support import until, virtual_screen

from ranni_ingest.udp.rooms import Rooms

# It has a process of its own, as pynput opens the display when it is imported.
CLIENT = """
import sys, threading, numpy, Xlib.display
from ranni_ingest import UdpEnv
from ranni_ingest.udp.keyboard import RealKeyboard, listen_for

env, display = UdpEnv(sys.argv[1], sys.argv[2], timeout_s=30), Xlib.display.Display()

def look():
    numpy.save("frame.npy", env.render())

def keys_down():
    return sum(map(int.bit_count, display.query_keymap()))

def hears(key):
    heard, keyboard = threading.Event(), RealKeyboard([key])
    listen_for(key, heard.set)
    for _ in range(300):
        keyboard.press(key), keyboard.release(key)
        if heard.wait(0.1):
            return True

def begin(action):
    threading.Thread(target=env._client.act, args=[action, 5], daemon=True).start()

calls = dict(look=look, keys_down=keys_down, hears=hears, begin=begin)
calls |= dict(reset=lambda: env.reset() and None, step=lambda action: env.step(action)[1])
for name, *arguments in map(str.split, sys.stdin):
    print(calls[name](*(int(x) if x.isdigit() else x for x in arguments)), flush=True)
"""
GAME = """
keys: [{key: right, hold_ms: 10}, {key: down, hold_ms: 10}, {key: x, hold_ms: 5000}]
reset_keys: [{key: r, hold_ms: 10}]
novelties: {room: 10}
"""


@contextmanager
def started(environment, *command):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_keys_reach_the_window_and_its_pixels_and_rewards_come_back(workspace):
    pytest.importorskip("tkinter")
    (workspace / "game.yaml").write_text(GAME)
    with virtual_screen() as desktop, ExitStack() as stack:

        def start(*command):
            return stack.enter_context(started(desktop, *command))

        options = "--game", "game.yaml", "--readings", "rooms.json", "--port", "0"
        window = start(BIN / "ingest", "udp-game")
        server = start(BIN / "ingest", "udp-server", *options)
        area = re.search(r"screen:[\d,]+", window.stderr.readline())[0]
        host = re.search(r"127\.0\.0\.1:\d+", server.stderr.readline())[0]
        client = start(sys.executable, "-c", CLIENT, host, area)

        def call(line):
            print(line, file=client.stdin, flush=True)
            reply = client.stdout.readline()
            assert reply, client.stderr.read()
            return reply.strip()

        def shows(game):
            call("look")
            return np.array_equal(np.load("frame.npy"), game.frame())

        call("reset")
        expected, paid = Rooms(), 0
        for action, key in [(0, "right")] * 4 + [(1, "down")] * 3:
            paid += float(call(f"step {action}"))
            expected.press(key)
            until(lambda: shows(expected))
        until(lambda: json.loads((workspace / "rooms.json").read_text())["rooms"] == 3)
        assert paid + float(call("step 6")) == 20
        call("reset")
        until(lambda: shows(Rooms()))
        assert call("hears f9") == "True"

        call("begin 2")
        until(lambda: call("keys_down") == "1")
        server.terminate()
        assert server.wait(30) == 0
        until(lambda: call("keys_down") == "0")
