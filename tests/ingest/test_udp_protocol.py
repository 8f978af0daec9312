"""Both ends of the UDP protocol, each against something that is not the other."""

import json
import socket
import threading
from contextlib import closing

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from support import WINE, refused
from udp_support import Ledger, ask, bad_network, running, until
from udp_support import in_lockstep as in_lockstep

from ranni_datasets import RanniError
from ranni_ingest import GameConfig, UdpEnv, serve_game
from ranni_ingest.udp import protocol
from ranni_ingest.udp.client import DeadServerError, UdpClient
from ranni_ingest.udp.frames import Frames
from ranni_ingest.udp.rooms import Rooms, serve_rooms
from ranni_ingest.udp.server import Responder
from ranni_ingest.udp.trackers import choose_tracker

QUICK = GameConfig.parse(
    {"keys": [{"key": "up", "hold_ms": 0}, {"key": "shift+z", "hold_ms": 0}, {"hold_ms": 0}]}, ""
)


class Keyboard(list):
    def press(self, key):
        self.append(f"+{key}")

    def release(self, key):
        self.append(f"-{key}")


class Fixed:
    def reset(self):
        pass

    def reward(self):
        return 1


def grey():
    return np.full((4, 6, 3), 128, np.uint8)


def test_the_server_answers_as_upstream_does_in_both_modes():
    with serve_game(QUICK, Fixed(), keys := Keyboard(), port=0, reward_port=0) as listening:
        host, rewards = listening.host, f"127.0.0.1:{listening.reward_port}"
        assert host.startswith("127.0.0.1:")
        for message in (b"PING", b"", b"1.0", b"\xff\xfe", "²".encode(), b"1" * 60_000):
            assert ask(host, message) == b"ERR"
        assert [ask(host, x) for x in (b"7", b"-2", b"2")] == [b"DONE"] * 3 and keys == []
        assert ask(host, b" 1\n") == b"DONE" and keys == ["+shift", "+z", "-z", "-shift"]
        for port in (host, rewards):
            assert [ask(port, b"get"), ask(port, b"Reset ")] == [b"1.000000", b"OK"]
        assert ask(rewards, b"0") == b"ERR" and len(keys) == 4


@given(st.binary(max_size=40) | st.integers().map(lambda n: b"%d" % n))
def test_any_datagram_gets_an_answer_and_leaves_no_key_down(datagram):
    reply = Responder(QUICK, Fixed(), keys := Keyboard()).answer(datagram, True)
    assert reply in (b"DONE", b"OK", b"ERR", b"1.000000")
    assert sum(1 if event[0] == "+" else -1 for event in keys) == 0


@given(st.floats())
def test_a_reward_crosses_the_wire_or_is_refused(reward):
    wire = protocol.format_reward(reward)
    expected = pytest.approx(reward, abs=1e-6) if abs(reward) < 1e24 else None
    assert len(wire) <= 32 and protocol.parse_reward(wire) == expected


def test_stopping_the_server_lets_go_of_a_held_key():
    held = GameConfig.parse({"keys": [{"key": "z", "hold_ms": 5000}]}, "")
    with serve_game(held, Fixed(), keys := Keyboard(), port=0) as listening:
        threading.Thread(target=ask, args=[listening.host, b"0"]).start()
        until(lambda: keys)
    assert keys == ["+z", "-z"]


def test_undertales_terms_and_a_tracker_that_fails(workspace):
    file = workspace / "readings.json"
    tracker = choose_tracker(GameConfig.named("undertale"), str(file), None)
    with serve_game(QUICK, tracker, Keyboard(), port=0) as (host, _):

        def paid(**readings):
            file.write_text(json.dumps(readings))
            return float(ask(host, b"GET"))

        assert ask(host, b"GET") == b"ERR"
        assert paid(exp=0, hp=20, fight=0, max_hp=20, room=4) == 10
        assert paid(exp=30, hp=15, fight=5, max_hp=24, room=4) == 3 - 5 + 0.5 + 4
        assert paid(exp=30, hp=None, room=5) == 10
        assert paid(exp=40, hp=1, room=4) == 1
        assert paid(exp=np.nan, room=np.nan) == 0
        assert ask(host, b"RESET") == b"OK" and paid(exp=0, room=4) == 10
        file.write_text('{"health": 3}')
        assert ask(host, b"GET") == b"ERR"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--game nowhere.yaml", "is no file"),
        ("--tracker no_such_module:Tracker", "PYTHONPATH"),
        ("--tracker builtins:dict", "reset() and reward()"),
        ("--game twice.yaml", "called the same"),
    ],
)
def test_the_servers_mistakes_are_named(workspace, options, cause):
    (workspace / "twice.yaml").write_text("keys: [{key: z}, {key: z, hold_ms: 200}]")
    assert cause in refused(f"ingest udp-server --port 0 {options}")


def test_a_busy_port_is_an_error():
    with running(Ledger()) as host, pytest.raises(RanniError, match="Cannot listen"):
        serve_game(QUICK, Fixed(), Keyboard(), port=int(host.split(":")[1])).__enter__()


def play(client, steps):
    client.reset()
    return [(client.act(step, 0), client.reward()) for step in range(1, steps + 1)]


@pytest.mark.parametrize("fate", Ledger.FATES)
@pytest.mark.parametrize("victim", [0, 1, 4, 5])  # RESET, its GET, an action, and that one's GET
def test_one_mishap_shifts_no_reward(fate, victim, in_lockstep):
    server = Ledger(lambda _: fate if len(server.heard) == victim + 1 else None)
    with running(in_lockstep(server)) as host, closing(UdpClient(host)) as client:
        played = play(client, 12)
    for step, (acknowledged, reward) in enumerate(played, 1):
        assert reward in (step, None) or (reward == 0 and not acknowledged)
    assert any(reward == step for step, (_, reward) in enumerate(played, 1) if step > 6)


def test_a_bad_network_gives_no_reward_to_the_wrong_step(in_lockstep):
    with running(in_lockstep(bad_network(0))) as host, closing(UdpClient(host)) as client:
        played = play(client, 400)
    known = [(step, *row) for step, row in enumerate(played, 1) if row[1] is not None]
    assert all(reward == step or (reward, heard) == (0, False) for step, heard, reward in known)
    assert 100 < len(known) < 400


@pytest.mark.parametrize("acknowledges", [True, False])
def test_split_mode_with_a_server_that_may_never_say_done(acknowledges):
    with running(actions := Ledger(acknowledges=acknowledges)) as host:
        rewards = Ledger()
        with running(rewards), closing(UdpClient(host, rewards.server_address[1], 20)) as client:
            assert all(acknowledged for acknowledged, _ in play(client, 10))
        until(lambda: len(actions.heard) == 10)
    assert actions.heard == [b"%d" % step for step in range(1, 11)]
    assert rewards.heard == [b"RESET", *[b"GET"] * 11]


def test_a_dead_server_is_an_error_and_not_a_reward_of_0():
    with (
        running(Ledger(lambda _: "lost request")) as host,
        closing(UdpClient(host, timeout_s=0.005)) as client,
        pytest.raises(DeadServerError, match="did not answer RESET"),
    ):
        client.reset()


@pytest.mark.skipif(WINE, reason="Wine does not report a refused datagram")
def test_a_closed_port_is_an_error_at_once():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as ours:
        ours.bind(("127.0.0.1", 0))
        ours.connect(ours.getsockname())  # It now refuses everyone else, as a closed port does.
        with pytest.raises(DeadServerError, match="cannot be reached"):
            UdpClient(f"127.0.0.1:{ours.getsockname()[1]}", timeout_s=20).reset()


def test_a_missing_reward_is_none_in_the_environment(in_lockstep):
    server = Ledger(lambda _: "lost reply" if server.heard[-2:] == [b"3", b"GET"] else None)
    with running(in_lockstep(server)) as host, UdpEnv(host, grey, episode_steps=1) as env:
        env.reset()
        _, reward, terminated, truncated, info = env.step(3)
        assert (reward, info["reward"], terminated, truncated) == (0, None, False, True)
        with pytest.raises(RanniError, match="below 7"):
            env.step(7)


def test_gymnasium_accepts_the_bundled_game_and_its_chest_pays_once():
    up, down, left, right, z = range(5)
    route = [right] * 12 + [down] * 4 + [left] * 4 + [down] * 4 + [left] * 4 + [z, z, up]
    with serve_rooms(game := Rooms()) as host, UdpEnv(host, game.frame, timeout_s=20) as env:
        check_env(env, skip_render_check=True)
        first, _ = env.reset()
        assert [env.step(action)[1] for action in route] == [0] * 28 + [1, 0, 0]
        assert game.readings() == {"room": 9, "rooms": 8, "chests": 1}
        assert (env.reset()[0] == first).all()


def test_readings_may_come_from_a_function_and_without_any_nothing_is_paid(monkeypatch):
    monkeypatch.setattr("udp_support.readings", lambda: {"room": "ruins"}, raising=False)
    undertale = GameConfig.named("undertale")
    assert choose_tracker(undertale, "udp_support:readings", None).reward() == 10
    assert choose_tracker(undertale, None, None).reward() == 0


def test_frames_keep_one_size_and_are_never_made_up():
    sizes = iter([(720, 1280, 3), (100, 100, 3), (100, 100)])
    frames = Frames(lambda: np.zeros(next(sizes), np.uint8))
    assert frames().shape == (360, 640, 3)
    with pytest.raises(RanniError, match="must give RGB"):
        frames()
    with pytest.raises(RanniError, match="gives no frames"):
        Frames("device:no-such-camera.mp4")


def test_a_device_gives_its_newest_frame_as_rgb(monkeypatch):
    class Camera:
        shown = 0

        def read(self):
            until(lambda: self.shown < wanted or closed)
            self.shown += 1
            return not closed, np.full((4, 4, 3), (self.shown, 0, 255), np.uint8)

        def release(self):
            pass

    camera, wanted, closed = Camera(), 1, False
    monkeypatch.setattr("cv2.VideoCapture", lambda index: camera)
    frames, wanted = Frames("device:1"), 9
    until(lambda: camera.shown == 9)
    red, _, blue = frames()[0, 0]
    closed = True
    frames.close()
    assert red == 255 and blue >= 8
