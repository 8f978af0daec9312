"""The world model and RUDDER."""

from functools import partial

import jax
import numpy as np
import polars as pl
import pytest
from support import refused, run

import ranni_datasets as api
from ranni_models import Rudder, WorldModel, evaluate_rudder, evaluate_world, imagine, train_rudder
from ranni_models import sequence_model as neural
from ranni_models.nn.observation import Observation
from ranni_models.nn.train import EpisodeRows, SequenceConfig, fit_sequences
from ranni_models.observations.actions import KEYS
from ranni_models.observations.raw import RawObservation
from ranni_models.observations.tables import token_translator
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.rudder.decomposition import (
    Decomposer,
    Segments,
    credits,
    decomposition_loss,
    expected_return_to_go,
)
from ranni_models.twin.encoder_params import encoder_tables
from ranni_models.world.scores import average_precision


def test_average_precision_agrees_with_a_loop_over_thresholds():
    rng = np.random.default_rng(0)
    chance = rng.integers(8, size=200) / 8
    happened = rng.random(200) < chance
    expected = np.mean([happened[chance >= level].mean() for level in chance[happened]])
    assert average_precision(happened, chance)(np.ones(200)) == pytest.approx(expected)


def test_the_world_model_beats_its_baselines_and_sees_the_dodge(world_folder, simulated, tmp_path):
    report = evaluate_world(world_folder, simulated, page=tmp_path / "page.html")
    scores = {x.name: x for x in report.measures}
    assert scores["hit now: average precision"].interval[0] > 0.4
    assert scores["hit ahead: average precision"].interval[0] > 0.5
    assert scores["next animation: at changes"].interval[0] > 0.25
    for name in ("hit now: mean probability", "hit ahead: effect of a press"):
        assert scores[name].value == pytest.approx(scores[name].baseline, rel=0.3)
    page = (tmp_path / "page.html").read_text()
    assert page.count('"recorded, press"') == page.count('"model, press"') > 0
    assert "Staff opener A (2003000)" in page


def test_hit_chances_for_one_state_or_many(world_folder):
    model = WorldModel.load(world_folder)
    one, many = (
        model.hit_chances(2003006, 8, 1.5),
        model.hit_chances([2003006, 2002002], [8, 1], 1.5),
    )
    assert one.without_dodge > 0.5 > 2 * one.with_dodge
    assert many.without_dodge.tolist() == [
        pytest.approx(one.without_dodge, abs=1e-5),
        pytest.approx(0, abs=0.1),
    ]
    with pytest.raises(api.RanniError, match="never saw animation 5"):
        model.hit_chances(5, 0, 1)


def test_predictions_cover_every_row_and_use_nothing_later(world_folder, simulated):
    steps = simulated.polars().head(300).collect()
    kept = ["boss_anim_id", "hero_anim_id", "dist_to_boss", "dodge", "damage_taken"]
    cut = steps.head(200).with_columns(pl.col("damage_taken") + 50 * (pl.col("step") == 199))
    unseen = steps.head(20).with_columns(boss_anim_id=77, dist_to_boss=np.nan)
    details = {"source": "test", "source_name": "", "boss": "margit", "step_hz": 9}
    episodes = [
        api.build_episode(x.select(kept).to_dict(), **details) for x in (steps, cut, unseen)
    ]
    api.add_episodes("d", episodes, message="")
    run(f"models predict {world_folder} --dataset d --out p.parquet")
    strange, short, whole = sorted(pl.read_parquet("p.parquet").partition_by("episode_id"), key=len)
    np.testing.assert_allclose(
        short.drop("episode_id"), whole.drop("episode_id").head(200), atol=1e-4
    )
    assert (whole["next_other_anim_id"] != steps["boss_anim_id"]).all()
    assert strange["p_hit"].is_between(0, 1).all()
    assert "holds a world model" in refused(f"models show {world_folder}")


@pytest.mark.slow
def test_imagination_ranks_scripts_as_the_twin_does(world_folder):
    start = RawObservation(
        np.int32(2000020), np.int32(10020100), np.float32(37), np.zeros(len(KEYS), bool), False
    )
    never, rolling = (
        1000 * imagine(WorldModel.load(world_folder), script, start, 16).damage_taken.mean()
        for script in (scripted(), scripted(period_steps=7))
    )
    assert never == pytest.approx(34, rel=0.35)
    assert rolling < 0.7 * never


def test_tokens_translate_between_encoder_tables(shipped_twin, world_folder):
    source, target = encoder_tables(shipped_twin), WorldModel.load(world_folder).tables
    ours, theirs = (
        x.first_token[1 + x.boss_anim_ids.searchsorted(2003014)] + 6 for x in (source, target)
    )
    assert token_translator(source, target)(
        Observation.of(x=np.zeros(1), boss=ours, hero=np.int32(3))
    ).tokens.tolist() == [
        theirs,
        3,
    ]


@pytest.mark.slow
def test_credit_for_a_delayed_reward_goes_to_the_deciding_action():
    step = np.tile(np.arange(12), 600)
    action = np.random.default_rng(0).random(len(step)) < 0.5
    reward = np.float32((step == 11) * np.roll(action, 8))  # Step 3 decides.
    inputs = Observation.of(action=np.float32(action)[:, None], step=np.int32(step))
    rows, network = Segments(inputs, reward, step == 0, step < 11), Decomposer(16, 12)
    grid = jax.tree.map(lambda x: x[-1200:].reshape(100, 12, *x.shape[1:]).swapaxes(0, 1), rows)

    def stretch(start):
        return EpisodeRows(jax.tree.map(lambda x: x[start:][:2400], rows), np.arange(2400) % 600)

    members = fit_sequences(
        partial(decomposition_loss, network),
        lambda key: network.init(key, network.initial_carry(100).state, grid.inputs, grid.begins),
        [partial(stretch, 0), partial(stretch, 2400)],
        stretch(4800),
        SequenceConfig(
            width=16,
            updates=400,
            window_steps=48,
            batch_windows=16,
            learning_rate=0.02,
            weight_decay=0,
        ),
    )
    weights = jax.tree.map(lambda x: x[0], members)
    credit = credits(
        grid.reward, expected_return_to_go(network, weights, network.initial_carry(100), grid)[1]
    )
    np.testing.assert_allclose(credit.sum(axis=0), grid.reward.sum(axis=0), atol=1e-5)
    np.testing.assert_allclose(credit[3], grid.inputs.features[3, :, 0] - 0.5, atol=0.12)
    assert np.abs(credit[[1, 2, *range(4, 12)]]).max() < 0.12


def test_credit_sums_to_the_return_and_moves_off_the_hits(
    rudder_folder, simulated, monkeypatch, tmp_path
):
    model = Rudder.load(rudder_folder)
    rows = model.credit(simulated, "twin-seed0-3")
    assert rows["credit"].sum() == pytest.approx(-rows["hit"].sum(), abs=1e-3)
    assert rows.filter("hit")["credit"].mean() > -0.5  # Most of the blame has moved earlier.
    monkeypatch.chdir(simulated.store.workspace)
    page = tmp_path / "c.html"
    run(f"models credit {rudder_folder} --dataset sim --episode twin-seed0-3 --out {page}")
    assert '"at a press"' in page.read_text()


@pytest.mark.slow
def test_real_presses_inside_a_window_get_more_credit(margit):
    inside, outside = evaluate_rudder(train_rudder(margit), margit).measures
    assert inside.interval[0] > outside.interval[1] + 0.1


@pytest.mark.slow
def test_a_fit_streams_every_training_episode_in_parts(simulated, shipped_twin, monkeypatch):
    read, recorded = [], neural._recorded

    def spy(encoder, vocabulary, episodes):
        read.append(episodes)
        return recorded(encoder, vocabulary, episodes)

    monkeypatch.setattr(neural, "_recorded", spy)
    monkeypatch.setattr(neural, "PART_STEPS", 40_000)
    monkeypatch.setattr(neural, "fit_twin", lambda *_: shipped_twin)
    model = train_rudder(simulated, config={"updates": 10})
    assert len(read) > 3 and max(x.episodes["steps"].sum() for x in read) < 50_000
    assert sorted(id for x in read for id in x.ids) == list(model.card.provenance.fitted_episodes)
