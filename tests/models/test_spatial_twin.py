"""The spatial twin, fitted to play in the stand-in and checked against that game's own rules."""

import jax
import numpy as np
import polars as pl
import pytest
from support import add, run
from wandering import wander

from ranni_datasets.errors import RanniError
from ranni_datasets.selection import all_episodes
from ranni_models.observations.actions import ATTACK, DODGE, FORWARD, KEYS, USE_ITEM
from ranni_models.observations.encoder import Encoder
from ranni_models.observations.raw import RAW_COLUMNS
from ranni_models.observations.spatial_groups import SPATIAL_GROUPS, allowed_keys
from ranni_models.observations.spatial_tables import FLASK, ROLL, SWING, tap_steps, token_map
from ranni_models.policies.explorers import WANDERER
from ranni_models.twin.sim.rollout import play_fights
from ranni_models.twin.spatial import fight
from ranni_models.twin.spatial.fitting.strikes import (
    LINGERING_S,
    draw_lingering_s,
    draw_sectors,
    find_timings,
)
from ranni_models.twin.spatial.fitting.train import train_spatial_twin
from ranni_models.twin.spatial.forecast import spatial_encoder_params
from ranni_models.twin.spatial.hero import step_hero
from ranni_models.twin.spatial.params import reach_margin
from ranni_models.twin.spatial.stored import SpatialTwin
from ranni_rl import StandIn
from ranni_rl.live.adapter import OnlinePolicy
from ranni_rl.stand_in.game.loading import load_boss
from ranni_rl.tasks.boss.run import open_twin
from ranni_rl.tasks.fight import FightTask


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("spatial")).joinpath("catalog.yaml").touch()
    return wander(folder, "wandering", 4, 2700)


@pytest.fixture(scope="module")
def twin(recorded):
    return train_spatial_twin(recorded, test_fold=None)


def test_it_finds_the_heros_published_frame_data(twin):
    hero, boss = twin.params.hero, twin.params.boss
    frames = 30 * np.array([hero.roll_s[ROLL], hero.attack_s[SWING], hero.roll_s[SWING]])
    np.testing.assert_allclose(frames, [21, 17, 24], atol=1)
    assert (hero.hp, hero.stamina, hero.damage[SWING], hero.stamina_cost[ROLL]) == (522, 97, 60, 12)
    assert (boss.hp, boss.stance, hero.stance_damage[SWING]) == (4174, 80, 5)
    np.testing.assert_allclose([hero.run_speed, hero.reach, boss.contact], [4, 2.9, 1.3], atol=0.15)
    assert boss.phase2_hp_frac == pytest.approx(0.65, abs=0.05)


def test_it_times_each_well_recorded_strike_to_a_frame_and_its_ensemble_holds_the_range(twin):
    moves = {move.anim_id: move for move in load_boss("margit").moves.values()}
    found, holds = twin.strikes.filter(pl.col("hits") >= 8, pl.col("range") < 9).to_dicts(), []
    assert len(found) >= 10
    for strike in found:
        true = min(
            moves[strike["boss_anim_id"]].strikes, key=lambda x: abs(x.at_s - strike["start_s"])
        )
        assert strike["start_s"] == pytest.approx(true.at_s, abs=1 / 30)
        holds.append(abs(strike["range"] - true.range - 0.4) < 2.5 * strike["range_sd"] + 0.2)
    assert np.mean(holds) >= 0.8


def test_a_broken_stance_lasts_long_enough_for_a_critical(twin):
    boss, choices = twin.params.boss, twin.params.choices
    assert boss.anim_ids[boss.broken_move] == 2008700
    assert choices.time_s[choices.upcoming[boss.broken_move]] == pytest.approx(3.5, abs=0.3)


def test_a_move_is_rare_while_it_cools_down(twin):
    heavy_slam = twin.params.boss.anim_ids.tolist().index(2003021)  # Its cooldown is 40 s.
    assert twin.params.choices.cooldown[..., heavy_slam].sum(axis=1).min() > 2


def test_the_same_policy_is_hit_and_hits_about_as_often_in_the_twin(twin, recorded):
    chunks = [x for x, _ in play_fights(twin.params, WANDERER, 64, 0, 1536, refill_hp=True)]
    steps = sum(x.valid.sum() for x in chunks)
    hits = sum((x.raw.was_hit & x.valid).sum() for x in chunks) / steps
    blows = sum(((x.info.damage_dealt > 0) & x.valid).sum() for x in chunks) / steps
    true = recorded.polars().select((pl.col("damage_taken", "damage_dealt") > 0).mean()).collect()
    np.testing.assert_allclose([hits, blows], true.row(0), rtol=0.2)


def test_a_flask_heals_once_and_only_while_there_are_some(twin):
    params, drink = jax.device_put(twin.params), np.arange(len(KEYS)) == USE_ITEM
    state = fight.reset(params, np.zeros(3))._replace(hero_hp=np.float32(1))
    step, heals = jax.jit(fight.step), []
    for number in range(120):
        far_off = state._replace(boss=state.boss._replace(position=state.hero.position - 99))
        state, info = step(params, far_off, drink & (number % 24 == 0), np.full(6, 0.5))
        heals += [float(info.healed)] * bool(info.drank)
        assert number != 5 or state.hero.action == FLASK
    assert heals == [250, 250, 21]


def test_the_live_game_and_its_recording_agree(twin, workspace):
    encoder, params = Encoder(SPATIAL_GROUPS), spatial_encoder_params(twin)
    with StandIn(clock="virtual") as game:
        profile = game.setup().profile
    online, seen = OnlinePolicy(encoder, params, encoder.initial_state, profile), []
    revision = wander(workspace, "d", 1, 600, lambda *step: seen.append(online.see(*step)))
    (steps,) = all_episodes(revision).step_batches(RAW_COLUMNS)
    live = jax.tree.map(lambda *rows: np.stack(rows), *seen)
    after_the_first_turns = slice(250, None)  # which show how the game counts angles
    for ours, theirs in zip(
        *map(jax.tree.leaves, (encoder.encode_recordings(params, steps), live)), strict=True
    ):
        np.testing.assert_allclose(
            ours[after_the_first_turns], theirs[after_the_first_turns], atol=1e-3
        )
    assert not allowed_keys(params, encoder.initial_state)[USE_ITEM]


def test_a_saved_twin_loads_whole(twin, workspace):
    twin.save(workspace / "twin")
    assert SpatialTwin.load(workspace / "twin").equals(twin)


def test_a_move_keeps_its_tokens_when_the_list_of_moves_changes(twin):
    new = spatial_encoder_params(twin).tables
    old = new._replace(anim_ids=np.delete(new.anim_ids, 1))
    tokens = token_map(old, new)[new.hero_token_count :].reshape(len(new.anim_ids), -1)
    np.testing.assert_array_equal(tokens[1], tokens[0])
    assert tokens[2:].ravel().tolist() == [*range(tokens[0, -1] + 1, old.token_count)]


def test_recordings_without_positions_are_refused_with_the_cure():
    with pytest.raises(RanniError, match="rl campaign"):
        train_spatial_twin(add("d", 1, 2, 3), test_fold=None)


@pytest.mark.parametrize("seed", range(5))
def test_a_slash_and_a_missile_are_told_apart(seed):
    rng = np.random.default_rng(seed)
    near, far = rng.uniform(1, 3, 15), rng.uniform(3, 20, 15)
    time_s = np.append(0.7 + rng.uniform(0, 0.02, 15), 1.5 + far / 25 + rng.uniform(0, 0.02, 15))
    slash, missile = sorted(find_timings(time_s, np.append(near, far)))
    assert (slash.s_per_m, missile.s_per_m) == (0, 1 / 25)
    np.testing.assert_allclose([slash.start_s, missile.start_s], [0.7, 1.5], atol=0.02)


def test_where_the_hero_never_stood_is_dangerous_until_he_has():
    rng = np.random.default_rng(0)

    def feared_at_5(furthest):
        offsets = rng.uniform(1.3, furthest, (60, 1)) * np.exp(1j * rng.uniform(-0.5, 0.5, (60, 1)))
        sector = draw_sectors(offsets, np.abs(offsets[:, 0]) < 3.5, False, rng)
        return reach_margin(5 + 0j, sector["range"], sector["half_arc"], sector["centre"]) > 0

    assert feared_at_5(3).any() and not feared_at_5(7).any()


@pytest.mark.slow
def test_it_foresees_the_hits_of_an_unseen_episode(twin, workspace):
    twin.save(workspace / "twin")
    wander(workspace, "unseen", 2, 1800, seed=1)
    timed, reached = run("models eval twin --dataset unseen --json")["measures"]
    assert timed["value"] > 0.85 > 0.1 > timed["baseline"]
    assert reached["value"] > max(reached["baseline"], 0.8)
    assert "Delayed heavy slam" in str(run("models show twin --json")["strikes"])


def test_one_roll_is_timed_to_cover_both_slashes(twin):
    """They are active from 0.9 to 1.27 s, and a roll protects for 0.43 s."""
    first = np.flatnonzero(twin.params.strikes.hits)[twin.strikes["boss_anim_id"] == 2003014][0]
    press_s, lag_s = twin.params.strikes.press_s[first], twin.params.hero.lag_s.mean()
    waits_s = np.linspace(0.02, 0.11, 10)
    starts_s = press_s - waits_s + tap_steps(waits_s, 1 / 9) / 9 + lag_s
    assert (starts_s <= 0.9).all() and (starts_s + 0.433 >= 1.27).all()


def test_the_fight_task_and_its_environment_use_it_where_they_can(twin, recorded, workspace):
    assert FightTask.task_for(recorded, {"task": "fight", "test_fold": None}, None) == "spatial"
    assert FightTask.task_for(recorded, {"task": "fight", "character": "level1"}, None) is None
    twin.save(workspace / "twin")
    assert "use_item" in open_twin(workspace / "twin", "fight").actions.chosen


@pytest.mark.parametrize(
    ("script", "began"),
    [
        ({0: (ATTACK, DODGE)}, [SWING]),  # The roll is forgotten before the swing ends.
        ({0: (DODGE,), 1: (ATTACK,)}, [ROLL]),
        ({0: (ATTACK,), 4: (ATTACK,), 5: (DODGE,)}, [SWING, SWING]),
        ({0: (ATTACK,), 6: (ATTACK,)}, [SWING, SWING]),
        ({0: (DODGE,), 4: (ATTACK,), 5: (DODGE,)}, [ROLL, ROLL]),
    ],
)
def test_presses_take_effect_in_the_order_that_they_reach_the_game(twin, script, began):
    params = twin.params._replace(hero=twin.params.hero._replace(lag_s=np.full(8, 0.125)))
    params, step, seen = jax.device_put(params), jax.jit(step_hero), []
    hero = fight.reset(params, np.zeros(3)).hero
    for number in range(20):
        keys = np.isin(np.arange(len(KEYS)), [FORWARD, *script.get(number, ())])
        hero, acted = step(params, 0, hero, keys, 0.05, 9 + 0j, False, np.full(2, 0.5))
        seen += [int(acted.began)] * bool(acted.began)
    assert seen == began


def test_a_strike_may_linger_until_heroes_are_seen_to_pass_through_it():
    rng, chance = np.random.default_rng(0), np.full(400, 0.99)
    unseen, seen = np.zeros((400, len(LINGERING_S))), np.tile(5 * (LINGERING_S > 0.025), (400, 1))
    assert draw_lingering_s(unseen, chance, rng).max() > 0.15
    assert draw_lingering_s(seen, chance, rng).max() < 0.03
