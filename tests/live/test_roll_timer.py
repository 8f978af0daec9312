"""Rolls timed by the boss's clock, against the stand-in's own rules."""

import numpy as np
import polars as pl
import pytest

from ranni_models.observations.actions import DODGE, KEYS
from ranni_models.observations.raw import RawObservation
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.twin.roll_timer import with_timed_rolls
from ranni_rl import StandIn, evaluate, play, predict

TWO_SLASHES, WALK, ROLL = 2003014, 2002000, 27100


def releases_s(twin, first_read_s, clock=lambda time_s: time_s):
    """In the move's own time, for a policy that presses three steps after it first reads it."""
    policy, timer = with_timed_rolls(scripted(cues=((TWO_SLASHES, 3),)), twin)
    states, found = (policy.initial_state, timer.initial_state), []
    for step in range(-2, 12):
        time_s = first_read_s + step / 9
        raw = RawObservation(
            np.int32(TWO_SLASHES if step >= 0 else WALK),
            *(np.int32(0), np.float32(2), np.zeros(len(KEYS), bool), False),
            boss_current_anim_id=np.int32(TWO_SLASHES if time_s >= 0 else WALK),
            boss_anim_time_s=np.float32(clock(time_s % 2)),
        )
        states, (key_probs, tap_steps) = zip(
            *(x.step(x.params, own, raw) for x, own in zip((policy, timer), states, strict=True)),
            strict=True,
        )
        found += [time_s + np.nan_to_num(tap_steps, nan=1) / 9] * int(key_probs[DODGE])
    return found


def test_the_release_falls_at_one_moment_however_late_the_move_was_read(shipped_twin):
    found = np.array([releases_s(shipped_twin, x) for x in np.linspace(0.02, 0.22, 6)])
    assert found.shape == (6, 1) and np.ptp(found) < 0.012
    # With 0.1 s of lag, i-frames of 0.43 s then span both slashes, at about 0.87 and 1.22 s.
    assert (found + 0.1 < 0.87).all() and (found + 0.53 > 1.22).all()


@pytest.mark.parametrize("clock", [lambda _: np.nan, lambda _: 0.3, lambda time_s: 30 * time_s])
def test_without_a_clock_that_runs_the_policy_keeps_its_timing(shipped_twin, clock):
    assert releases_s(shipped_twin, 0.1, clock) == pytest.approx([0.1 + 4 / 9])


def test_timed_play_is_what_predict_gives_and_counts_as_the_policys_own(dodge_run):
    with StandIn(clock="virtual") as game:
        played, _ = play(dodge_run, game.setup(), dataset="own", episodes=3)
    steps = played.revision.polars().collect()
    rows = predict(dodge_run, "own").join(steps, on=["episode_id", "step"]).drop_nulls("dodge")
    assert rows["dodge"].sum() > 60 and (rows["dodge"] == (rows["p_dodge"] == 1)).all()
    rolling = steps.filter(boss_current_anim_id=TWO_SLASHES, hero_current_anim_id=ROLL)
    began_s = rolling.select(pl.col("boss_anim_time_s") - pl.col("hero_anim_time_s")).to_series()
    # By the stand-in's rules, only a roll from 0.83 to 0.9 s covers both slashes.
    assert 0.82 < began_s.filter(began_s.is_between(0.4, 1.2)).median() < 0.9
    assert evaluate(dodge_run, "own").method == "own_play"
