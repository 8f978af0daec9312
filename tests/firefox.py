"""Debian's Firefox, driven by WebDriver BiDi. Playwright needs a build of its own."""

import json
import re
import subprocess
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect


class Firefox:
    def __init__(self, socket):
        self.socket, self.ids, self.errors = socket, count(1), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.ids), "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(120)))["type"] == "event":
            if reply["params"]["level"] == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def tab(self, command, **params):
        return self.send(f"browsingContext.{command}", context=self.context, **params)

    def evaluate(self, expression):
        target = {"context": self.context}
        found = self.send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert found["type"] == "success", found
        return found["result"].get("value")

    def wait_for(self, condition):
        """In it, `$(id)` is an element."""
        assert self.evaluate(f"""(async ($) => {{
            for (let tries = 0; tries < 1200; tries++) {{
                if ({condition}) return true;
                await new Promise(done => setTimeout(done, 50));
            }}
        }})(id => document.getElementById(id))"""), (condition, self.errors)

    def act(self, kind, *actions):
        sources = [{"type": kind, "id": kind, "actions": actions}]
        self.send("input.performActions", context=self.context, actions=sources)

    def press(self, key):
        self.act("key", {"type": "keyDown", "value": key}, {"type": "keyUp", "value": key})

    def drag(self, id, *shares):
        """Along an element, between shares of its width. With one share, it is a click."""
        box = json.loads(
            self.evaluate(
                f"JSON.stringify(document.getElementById('{id}').getBoundingClientRect())"
            )
        )
        first, *others = (
            {"type": "pointerMove", "x": box["x"] + share * box["width"], "y": box["y"] + 8}
            for share in shares
        )
        down, up = ({"type": f"pointer{x}", "button": 0} for x in ("Down", "Up"))
        self.act("pointer", first, down, *others, up)


@contextmanager
def open_firefox(program, profile):
    profile.mkdir()
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(x[0] for line in process.stderr if (x := re.search(r"ws://\S+", line)))
            patience = {"open_timeout": 120, "ping_interval": None}  # for a busy machine
            with connect(f"{address}/session", max_size=None, proxy=None, **patience) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
