"""Stand-ins for the tests of games over UDP. Every port is a free one on loopback."""

import json
import os
import select
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from functools import partial
from socketserver import UDPServer

import jax
import numpy as np
import pytest
from safetensors.numpy import save_file

from ranni_ingest.udp import client
from ranni_models.artifacts.provenance import Provenance
from ranni_models.embeddings import lstm
from ranni_models.embeddings.foresight import KIND, Foresight, ForesightCard
from ranni_models.embeddings.train import CONFIG

WIDTH, HEADS, LAYERS, PATCH = 24, 2, 2, 14


def write_dino(folder, registers=0, side=2, seed=0):
    """A tiny DINOv2 with random weights, laid out as transformers saves one."""
    rng = np.random.default_rng(seed)
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + side**2, WIDTH),
        "embeddings.patch_embeddings.projection.weight": (WIDTH, 3, PATCH, PATCH),
        "embeddings.patch_embeddings.projection.bias": (WIDTH,),
        "layernorm.weight": (WIDTH,),
        "layernorm.bias": (WIDTH,),
    }
    if registers:
        shapes["embeddings.register_tokens"] = 1, registers, WIDTH
    parts = {f"attention.attention.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")}
    parts |= {"attention.output.dense": (WIDTH, WIDTH), "norm1": (WIDTH,), "norm2": (WIDTH,)}
    parts |= {"mlp.fc1": (4 * WIDTH, WIDTH), "mlp.fc2": (WIDTH, 4 * WIDTH)}
    for prefix in (f"encoder.layer.{layer}." for layer in range(LAYERS)):
        for name, shape in parts.items():
            shapes |= {f"{prefix}{name}.weight": shape, f"{prefix}{name}.bias": shape[:1]}
        shapes |= {f"{prefix}layer_scale{place}.lambda1": (WIDTH,) for place in (1, 2)}
    tensors = {
        name: np.float32(rng.normal(size=shape) / np.sqrt(np.prod(shape[1:])))
        for name, shape in shapes.items()
    }
    config = {
        "model_type": "dinov2_with_registers" if registers else "dinov2",
        "hidden_size": WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "patch_size": PATCH,
    }
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return tensors


def untrained_foresight(folder, encoder, **sizes):
    """It predicts that nothing changes, at the cost of a trained one."""
    config = CONFIG.model_copy(update=sizes)
    nothing = {"dataset": "none", "revision": "0" * 64, "boss": "none", "fitted_episodes": ()}
    card = ForesightCard(
        kind=KIND,
        provenance=Provenance(test_fold=None, simulated=True, step_hz=1, **nothing),
        config=config,
        encoder=encoder.choice,
        encoder_fingerprint=encoder.fingerprint,
        embedding_width=encoder.width,
    )
    blank = partial(
        lstm.init_params, embedding_width=encoder.width, width=config.width, depth=config.depth
    )
    weights = jax.tree.map(
        lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(blank, jax.random.key(0))
    )
    prior = lstm.Prior(*map(np.float32, (np.zeros(encoder.width), 1, 1, [0, 0])))
    Foresight(card, weights, prior).save(folder)
    return str(folder)


def ask(host, message, patience_s=20):
    """One request, as upstream's client sends it."""
    name, port = host.split(":")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.settimeout(patience_s)
        link.sendto(message, (name, int(port)))
        return link.recv(65_535)


def until(condition, patience_s=60):
    deadline_s = time.monotonic() + patience_s
    while not (found := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.01)
    return found


@contextmanager
def running(server):
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield f"127.0.0.1:{server.server_address[1]}"
    finally:
        server.shutdown()
        server.server_close()


class Ledger(UDPServer):
    """A game behind a bad network, in which action n earns n. So a reward names its step.

    `fate(request)` is one of `FATES`. What is late is held until `delay()` more requests have come,
    which is never in time.
    """

    FATES = ("lost request", "late request", "lost reply", "late reply", "repeated reply")

    def __init__(self, fate=lambda request: None, delay=lambda: 3, acknowledges=True):
        super().__init__(("127.0.0.1", 0), None)
        self.fate, self.delay, self.acknowledges = fate, delay, acknowledges
        self.owed, self.heard, self.held = 0, [], []
        self.handled = threading.Semaphore(0)

    def shutdown_request(self, request):
        self.handled.release()

    def finish_request(self, request, sender):
        self.heard.append(message := request[0])
        for _, deliver in [entry for entry in self.held if entry[0] == len(self.heard)]:
            deliver()
        fate = self.fate(message)
        if fate == "late request":
            self._later(lambda: self._send(self._answer(message), sender))
        elif fate != "lost request":
            reply = self._answer(message)
            if fate in ("late reply", "repeated reply"):
                self._later(lambda: self._send(reply, sender))
            if fate in (None, "repeated reply"):
                self._send(reply, sender)

    def _answer(self, message):
        if message == b"RESET":
            self.owed = 0.5  # as upstream pays for the first room
            return b"OK"
        if message == b"GET":
            reward, self.owed = self.owed, 0
            return b"%.6f" % reward
        self.owed += int(message)
        return b"DONE" if self.acknowledges else None

    def _send(self, reply, sender):
        if reply:
            self.socket.sendto(reply, sender)

    def _later(self, deliver):
        self.held.append((len(self.heard) + self.delay(), deliver))


@pytest.fixture
def in_lockstep(monkeypatch):
    """Call it with a `Ledger`. A request then times out if, and only if, it got no reply."""
    really_await = client._await_answer

    def follow(server):
        def await_answer(port, kind, patience_s):
            assert server.handled.acquire(timeout=60)
            replied = select.select([port], [], [], 0)[0]  # Loopback delivers within the send.
            return really_await(port, kind, 60) if replied else (None, b"")

        monkeypatch.setattr(client, "_await_answer", await_answer)
        return server

    return follow


def bad_network(seed, share=0.05):
    """Each datagram, either way, is lost, late or repeated with that chance."""
    rng = np.random.default_rng(seed)

    def fate(request):
        draws = rng.random(2) < share
        fates = Ledger.FATES[:2] if draws[0] else Ledger.FATES[2:] if draws[1] else [None]
        return fates[rng.integers(len(fates))]

    return Ledger(fate, delay=lambda: int(rng.integers(1, 12)))


@contextmanager
def virtual_screen():
    """The environment of a process that is to use it."""
    if shutil.which("Xvfb") is None:
        pytest.skip("needs Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "320x240x24", "-nolisten", "tcp"]
    with subprocess.Popen([*command, "-noreset"], stdout=subprocess.PIPE, text=True) as xvfb:
        try:
            yield os.environ | {"DISPLAY": f":{int(xvfb.stdout.readline())}"}
        finally:
            xvfb.terminate()


@pytest.fixture(autouse=True, scope="module")
def quick_compiling():
    """For a module that imports it. With networks so small, compiling is most of the time."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
