import itertools

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from ranni_datasets.game.profile import load_profile
from ranni_datasets.selection import usable_episodes
from ranni_features.runs import FIGHT_COLUMNS, label_fight, split_runs
from ranni_features.strikes import split_strikes, strike_steps


@given(st.lists(st.lists(st.sampled_from([1, 2, None]), min_size=1, max_size=9), min_size=1))
def test_runs_agree_with_groupby_on_each_episode(episodes):
    rows = [(step, anim) for episode in episodes for step, anim in enumerate(episode)]
    table = pl.DataFrame(rows, schema={"step": pl.Int32, "anim": pl.Int32}, orient="row")
    runs = [list(run) for episode in episodes for _, run in itertools.groupby(episode)]
    expected = [(number, step) for number, run in enumerate(runs, 1) for step in range(len(run))]
    assert table.select(split_runs("anim", "move")).rows() == expected


def test_one_bad_read_does_not_cut_a_move_in_two(workspace):
    steps = pl.DataFrame(
        {"step": range(4), "boss_anim_id": [7, 27100, 7, 8], "flagged": [False, True, False, False]}
    ).with_columns(episode_id=0, hero_anim_id=5101, dist_to_boss=2.0, dodge=False, damage_taken=0)
    fight = label_fight(steps, load_profile("margit", workspace).hero)
    assert fight["move_step"].to_list() == [0, 1, 2, 0]


def test_strikes_split_at_clear_valleys_and_not_at_noise():
    assert split_strikes(np.array([0, 30, 190, 150, 30, 170, 180, 0, 1])) == [
        range(1, 4),
        range(4, 7),
    ]
    assert split_strikes(np.array([4, 9, 4, 8, 2])) == [range(5)]


def test_the_real_attacks_have_their_known_strikes(margit, workspace):
    steps = usable_episodes(margit).steps(FIGHT_COLUMNS)
    found = strike_steps(label_fight(steps, load_profile("margit", workspace).hero))
    known = {2003000: [10], 2003009: [5, 21], 2003014: [6, 10], 2003039: [1, 7]}
    for anim_id, landings in known.items():
        strikes = found.filter(pl.col("move_step").is_in(landings), boss_anim_id=anim_id)["strike"]
        assert strikes.to_list() == list(range(len(landings)))
