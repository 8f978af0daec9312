"""Cutting and counting, on readings written out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ranni_datasets import build_episode
from ranni_ingest.clips.attempts import BANNERS, READING, find_attempts
from ranni_ingest.clips.columns import attempt_columns, unread_rows
from ranni_ingest.clips.layout import load_layout

HZ = 10
LAYOUT = load_layout()
HIDDEN = (np.nan,) * 2


def shot(seconds, boss=np.nan, hero=np.nan, banner="none", dark=False, length=810, bars=1):
    hp = HIDDEN if np.isnan(hero) else (hero * length, length)
    row = (boss, bars * (not np.isnan(boss)), hp, HIDDEN, HIDDEN, BANNERS.index(banner), dark)
    return np.array([row] * round(seconds * HZ), READING)


DIED, FELLED = shot(2, hero=0, banner="died"), shot(2, hero=0.5, banner="felled")
LOADING, WALK, SCENE = shot(4, dark=True), shot(6, hero=1), shot(30)
FRESH, HURT = shot(3, 1, 1), shot(3, 0.5, 0.5)
CASES = {
    "a death": ([WALK, FRESH, HURT, DIED, LOADING], [(6, 12, "died")]),
    "a late victory": ([HURT, shot(1, 0.02, 0.5), shot(9, hero=0.5), FELLED], [(0, 4, "won")]),
    "flicker": ([HURT, *[shot(0.1), shot(0.1, 0.5, 0.5)] * 10, HURT], [(0, 8, "unknown")]),
    "a misread bar": (
        [HURT, shot(1, 0.1, 0.5), HURT, shot(0.2, 1, 1), HURT],
        [(0, 10.2, "unknown")],
    ),
    "a misread banner": ([HURT, shot(0.1, 0.5, 0.5, "died"), HURT], [(0, 6.1, "unknown")]),
    "a cutscene": ([HURT, SCENE, HURT, FELLED], [(0, 36, "won")]),
    "a second bar": ([HURT, shot(1, 0, 0.5), SCENE, shot(3, 1, 0.5), DIED], [(0, 37, "died")]),
    "a boss that heals": ([HURT, shot(3, 0.54, 0.3)], [(0, 6, "unknown")]),
    "one of two falls": ([shot(3, 0.3, 1, bars=2), shot(3, 0.6, 1)], [(0, 6, "unknown")]),
    "an editor's cut": ([HURT, FRESH], [(0, 3, "unknown"), (3, 6, "unknown")]),
    "a title card": ([HURT, shot(3), FRESH], [(0, 3, "unknown"), (6, 9, "unknown")]),
    "a cut at death": ([FRESH, shot(1, 1, 0), FRESH], [(0, 4, "died"), (4, 7, "unknown")]),
    "quitting": ([FRESH, LOADING, WALK, FRESH], [(0, 3, "unknown"), (13, 16, "unknown")]),
    "a bar that outlasts the banner": ([HURT, DIED, shot(2, 0.5, 0)], [(0, 3, "died")]),
    "a death elsewhere": ([HURT, WALK, DIED], [(0, 3, "unknown")]),
    "no fight": ([WALK, shot(0.2, 0.4, 1), WALK, DIED], []),
}


@pytest.mark.parametrize("case", CASES)
def test_attempts_are_cut(case):
    shots, expected = CASES[case]
    found = find_attempts(np.concatenate(shots), HZ)
    assert [(x.start / HZ, x.stop / HZ, x.outcome) for x in found] == expected


def events(values):
    return {int(row): round(float(values[row]), 3) for row in np.flatnonzero(values > 0)}


def test_hits_and_heals_go_on_the_row_before_and_noise_is_neither():
    flask = [shot(0.1, 0.9, hero) for hero in (0.6, 0.7, 0.8)]
    readings = np.concatenate(
        [shot(2, 1, 1), shot(2, 1, 0.5), shot(2, 0.9, 0.5), *flask, shot(2, 0.9, 0.8)]
    )
    noise = np.random.default_rng(0).uniform(-1.5, 1.5, (2, len(readings)))
    readings["hp"][:, 0] += noise[0]
    readings["boss"] = (readings["boss"] + noise[1] / 1000).clip(0, 1)
    readings["hp"][45, 0] = 0
    columns = attempt_columns(readings, "died", HZ, LAYOUT)
    assert events(columns["damage_taken_frac"]) == pytest.approx({19: 0.5, 82: 0.8}, abs=0.005)
    assert events(columns["damage_taken"]) == pytest.approx({19: 1000, 82: 1600}, abs=10)
    assert events(columns["damage_dealt_frac"]) == pytest.approx({39: 0.1}, abs=0.005)
    assert events(columns["healed_frac"]) == pytest.approx({59: 0.3}, abs=0.005)
    assert np.isnan(columns["hero_hp_frac"][45])


def test_a_hit_that_was_not_seen_is_counted_but_flagged_and_a_buff_is_no_hit():
    readings = np.concatenate([shot(3, 1, 1, length=900), FRESH, shot(2, 1), shot(3, 1, 0.5)])
    columns = attempt_columns(readings, "unknown", HZ, LAYOUT)
    assert events(columns["damage_taken_frac"]) == {79: 0.5}
    assert np.flatnonzero(unread_rows(columns)["hud_hidden"]).tolist() == [*range(60, 80)]
    assert np.isnan(columns["damage_taken"][60:79]).all()


def test_the_blur_of_an_editors_cut_is_no_heal():
    columns = attempt_columns(np.concatenate([shot(0.1, 1, 0.9), FRESH]), "unknown", HZ, LAYOUT)
    assert events(columns["healed_frac"]) == {}


LEVELS = st.sampled_from([np.nan, 0, 0.03, 0.5, 1])
SHOTS = st.builds(
    shot, st.sampled_from([0.1, 0.4, 2]), LEVELS, LEVELS, st.sampled_from(("none",) * 5 + BANNERS)
)


@given(st.lists(SHOTS, min_size=1, max_size=12))
def test_any_readings_give_separate_valid_episodes(shots):
    readings, previous_stop = np.concatenate(shots), 0
    for start, stop, outcome, _ in find_attempts(readings, HZ):
        assert previous_stop <= start < stop
        assert not np.isnan(readings["boss"][[start, stop - 1]]).any()
        columns = attempt_columns(readings[start:stop], outcome, HZ, LAYOUT)
        build_episode(columns, source="video", source_name="v", boss="b", step_hz=HZ)
        previous_stop = stop
