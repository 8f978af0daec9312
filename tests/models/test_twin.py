from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import polars as pl
import pytest
from support import add, refused, run

from ranni_datasets import add_episodes
from ranni_datasets.selection import all_episodes
from ranni_datasets.splits import fold_of
from ranni_features.runs import FIGHT_COLUMNS, label_fight
from ranni_models import Twin, evaluate_twin, train_twin
from ranni_models.artifacts.folder import TWIN_TABLES
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.twin.fitting.boss import count_transitions, fit_distance, step_pairs
from ranni_models.twin.mechanics.hero import apply_hit, apply_key, rested_hero
from ranni_models.twin.mechanics.hits import exposure
from ranni_models.twin.record import simulated_episodes
from ranni_models.twin.sim.dodge import simulate_openly
from ranni_models.twin.sim.params import twin_params


def protected_steps(twin, keys, hit_at=None, into_state=0):
    dynamics, hero, protected = jax.device_put(twin_params(twin)), rested_hero(), []
    for step, key in enumerate(keys.ljust(20, ".")):
        hero = apply_key(dynamics.timing, hero, np.bool_(key == "x"), np.zeros(2))
        protected += [step] * bool(exposure(dynamics.iframes, hero.roll_age_steps) < 0.5)
        hero = apply_hit(
            dynamics.timing, hero, np.int32(into_state * (step == hit_at)), np.zeros(2)
        )
    return protected


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("x", [2, 3, 4, 5]),
        ("xx", [3, 4, 5, 6]),  # the roll starts on release
        ("xxxxx", []),  # a hold sprints
        ("x.x", [2, 3, 4, 5]),  # too early for the buffer
    ],
)
def test_presses_protect_when_they_do_in_the_game(shipped_twin, keys, expected):
    assert protected_steps(shipped_twin, keys) == expected


def test_a_press_late_in_a_roll_waits_for_its_end(shipped_twin):
    second_roll = protected_steps(shipped_twin, "x...x")[4:]
    assert {9, 10, 11} <= set(second_roll) <= set(range(8, 13))


def test_a_large_stagger_swallows_an_early_press_and_delays_a_later_one(shipped_twin):
    assert protected_steps(shipped_twin, ".x", hit_at=0, into_state=4) == []
    assert protected_steps(shipped_twin, ".....x", hit_at=0, into_state=4)[0] == 11


def test_a_fit_recovers_a_hero_unlike_the_one_it_starts_from(shipped_twin):
    truth = {"roll_steps": 7.2, "roll_buffer_steps": 2.5, "iframes_until_steps": 5.4}
    value = pl.col("name").replace_strict(truth, default=pl.col("value"))
    slower = replace(shipped_twin, constants=shipped_twin.constants.with_columns(value=value))
    add_episodes("d", simulated_episodes(slower, scripted(0.1), 150, seed=1), message="")
    fitted = train_twin("d")
    constants = dict(fitted.constants.iter_rows())
    assert {name: constants[name] for name in truth} == pytest.approx(truth, abs=0.45)
    both = fitted.strikes.filter(pl.col("hits") > 100).join(
        slower.strikes, on=["boss_anim_id", "strike"]
    )
    assert len(both) > 10
    assert (both["mean_step"] - both["mean_step_right"]).abs().median() < 0.2


@pytest.mark.slow
def test_the_commands_fit_show_and_judge_a_twin(simulated, monkeypatch, tmp_path):
    monkeypatch.chdir(simulated.store.workspace)
    folder = tmp_path / "twin"
    card = run(f"models train twin --dataset sim --out {folder} --test-fold 1 --json")
    assert (card["revision"], card["simulated"]) == (simulated.id, True)
    assert {fold_of(id) for id in card["fitted_episodes"]} == {0, 2, 3, 4}
    loaded, fitted = Twin.load(folder), train_twin(simulated, test_fold=1)
    assert all(getattr(loaded, name).rows() == getattr(fitted, name).rows() for name in TWIN_TABLES)
    assert "2003014" in run(f"models show {folder}")
    report = run(f"models eval {folder}")
    assert f"{150 - len(card['fitted_episodes'])} unseen SIMULATED episodes" in report
    rows = [line.strip() for line in report.splitlines() if "within" in line or "at most" in line]
    assert len(rows) == 17
    assert [row for row in rows if not row.endswith((" yes", " too few episodes to tell"))] == []
    assert [row.endswith(" yes") for row in rows if "random play" in row or "never" in row] == [
        True
    ] * 2


def test_too_little_data_and_mixed_rates_are_refused():
    add("d", 1, 2)
    assert "add more recordings" in refused("models train twin --dataset d --out m")
    add("d", *range(3, 40), step_hz=16)
    assert "mixes step rates" in refused("models train twin --dataset d --out m")
    assert not Path("m").exists()


@pytest.mark.slow
def test_the_twin_meets_its_targets_on_the_real_episodes(margit, shipped_twin):
    fidelity = evaluate_twin(shipped_twin, margit, cross_validate=True)
    assert [row.name for row in fidelity.comparisons if row.met != "yes"] == []


def test_the_shipped_twin_is_what_its_command_gives(margit, shipped_twin):
    fresh = train_twin(margit, test_fold=None)
    assert fresh.transitions.rows() == shipped_twin.transitions.rows()
    for table, column in (("constants", "value"), ("strikes", "mean_step")):
        ours, shipped = (getattr(twin, table)[column].to_list() for twin in (fresh, shipped_twin))
        assert ours == pytest.approx(shipped, abs=0.15)


def test_a_step_that_only_bad_reads_fell_on_stays_in_its_move(simulated, shipped_twin):
    hero = shipped_twin.card.hero
    fight = label_fight(all_episodes(simulated).steps(FIGHT_COLUMNS), hero)
    fight = fight.with_columns(flagged=pl.col("move_step").is_in([0, 3]), roll_age_steps=99.0)
    pairs, early = (
        step_pairs(fight, 9),
        (pl.col("boss_anim_id") == 2003000, pl.col("move_step") < 6),
    )
    assert fit_distance(pairs, hero, 9).moves.filter(*early)["move_step"].to_list() == [*range(6)]
    onwards = count_transitions(pairs).filter(*early, next_anim_id=2003000)
    assert onwards["move_step"].to_list() == [*range(6)]


@pytest.mark.parametrize(("period_steps", "runs_out"), [(7, True), (14, False)])
def test_rolling_without_rest_runs_out_of_stamina(shipped_twin, period_steps, runs_out):
    params = twin_params(shipped_twin)
    unhurt = params._replace(reach=np.full_like(params.reach, -99))
    _, inner = simulate_openly(unhurt, scripted(period_steps=period_steps), 1, 0)
    gaps_steps = np.diff(np.flatnonzero(inner.roll_age_steps[0] < 1))
    assert (gaps_steps[:13] == period_steps).all()  # 170 pays for 14 rolls of 12
    # Each roll then needs the pause of 0.95 s, and 12 more at 45 a second.
    assert gaps_steps[20:].mean() == pytest.approx(10.9 if runs_out else period_steps, abs=1.5)
