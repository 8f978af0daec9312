"""A person pauses, resumes and stops play, using only the game's own keyboard."""

from contextlib import closing

import pytest
from live_support import when
from support import invoke

from ranni_datasets import open_dataset
from ranni_ingest import record
from ranni_rl import EldenRingEnv, Faults, StandIn
from ranni_rl.stand_in.game.hero import BACKSTEP

INPUT_CALLS = ("InputKeyToggle", "InputKeyTap", "MoveMouse")


@pytest.fixture
def game():
    with StandIn(clock="virtual", faults=Faults(player="absent")) as stand_in:
        yield stand_in


class Person:
    """From `at_s`: press Alt-Tab until the game stays away, wait 15 s, return, and do `then`."""

    def __init__(self, game, at_s, then):
        self._game, self._at_s, self._then = game, at_s, then
        self._away_s = self._inputs = self.left_alone = None
        self._stop = game.clock.repeat(0.5, self._act)

    def _act(self):
        game, now_s = self._game, self._game.clock.now_s()
        inputs = sum(game.service.calls[name] for name in INPUT_CALLS)
        with game.now() as world:
            world.hero.hp = world.hero.hp and world.character.hp
        if now_s < self._at_s:
            return
        if game.machine.game_in_front:
            if inputs == self._inputs or self._inputs is None:  # once the pull back is over
                game.leave_game()
            self._away_s, self._inputs = now_s, inputs
        elif now_s - self._away_s > 15:
            self.left_alone = not game.machine.keys_down
            self._stop()
            game.machine.game_in_front = True
            self._then(game)


def tap_in_turn(game, keys):
    events = iter([(key, down) for key in keys for down in (True, False)])

    def press():
        game.press(*event) if (event := next(events, None)) else stop()

    stop = game.clock.repeat(0.15, press)


def backstep(game):
    """Tap until a backstep has shown for a while, as a blow can swallow one."""
    stop = game.clock.repeat(1.5, lambda: tap_in_turn(game, ["LEFT_SHIFT"]))
    when(game, lambda: game.world.hero.anim_id == BACKSTEP and game.world.hero.frame > 10, stop)


def quit_to_title(game):
    tap_in_turn(game, game.setup().profile.menu_keys["quit"])


def test_recording_pauses_and_goes_on_after_a_backstep(game, capsys):
    person = Person(game, 12, backstep)
    played = record(
        "d", game.setup(), policy="random", correct_timing=False, episodes=2, steps=200, seed=0
    )
    assert person.left_alone
    assert played.outcomes == ["unknown", "timeout"]
    assert played.revision.totals()["episodes"] == 2
    assert "To pause, press Alt-Tab" in capsys.readouterr().err


def test_losing_the_focus_once_does_not_pause(game):
    when(game, lambda: game.clock.now_s() > 10, game.leave_game)
    assert record(
        "d", game.setup(), policy="random", correct_timing=False, steps=150, seed=0
    ).outcomes == ["timeout"]
    assert game.service.calls["focus taken"] == 1


def test_a_reset_can_be_paused():
    with StandIn(clock="virtual", start="grace", faults=Faults(player="absent")) as game:
        stop = game.clock.repeat(1.2, game.leave_game)
        when(game, lambda: game.clock.now_s() > 20, stop)
        stages = []

        def come_back():
            stages.append((game.world.stage, game.service.calls["focus taken"]))
            game.machine.game_in_front = True
            backstep(game)

        when(game, lambda: game.clock.now_s() > 30, come_back)
        assert record(
            "d", game.setup(), policy="random", correct_timing=False, steps=10
        ).outcomes == ["timeout"]
    assert stages == [("outside", 2)]


@pytest.mark.parametrize(
    "command",
    [
        "rl play '{run}' --dataset d --no-correct-timing --explore 0.1 --seed 0",
        "rl train --init '{run}' --record d --out live --set num_steps=16 "
        "--set correct_timing=false --total-timesteps 16000",
    ],
    ids=["play", "train"],
)
def test_quitting_to_the_title_stops_a_policy_and_keeps_its_steps(command, game, dodge_run):
    person = Person(game, 12, quit_to_title)
    result = invoke(f"{command.format(run=dodge_run.folder)} --host {game.host}")()
    assert person.left_alone
    assert "To pause" in result.stderr and "has been quit" in result.stderr
    assert (game.world.stage, game.machine.keys_down) == ("title", set())
    assert open_dataset("d").polars("episodes").collect()["steps"].item() > 20


def test_gymnasium_truncates_at_a_pause_and_waits_in_reset(game):
    person = Person(game, 10, backstep)
    with closing(EldenRingEnv(game.host, correct_timing=False, max_steps=1000)) as env:
        env.reset()
        steps = (env.step(int(number % 5 == 0)) for number in range(500))
        assert next(step[2:4] for step in steps if any(step[2:4])) == (False, True)
        env.reset()
        assert person.left_alone
        assert not any(env.step(0)[2:4])
