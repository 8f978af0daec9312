import itertools

import jax
import numpy as np
import polars as pl
import pytest
from bouts import episodes_of, played
from hypothesis import given
from hypothesis import strategies as st
from support import add, refused, run

import ranni_datasets as api
from ranni_datasets.selection import all_episodes
from ranni_datasets.util.frames import read_frames
from ranni_models import Clone
from ranni_models.cloning import presses
from ranni_models.observations.raw import RAW_COLUMNS, recorded_observations
from ranni_models.policies.fight_scripts import fighter, windows_and_openings
from ranni_models.twin.encoder_params import encoder_params
from ranni_models.vision.model import SWITCH_COST, viterbi_path


def measures(folder):
    return {
        f"{x['name']}/{x['baseline_name']}".split("/repeat")[0]: x
        for x in run(f"models eval {folder} --json")["measures"]
    }


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=2, max_size=30))
def test_presses_are_matched_one_to_one_and_never_late(rows):
    held, predicted = np.array(rows).T
    real = [t for t in range(len(held)) if held[t] and not (t and held[t - 1])]
    expected = sum(predicted[t] or (t > 0 and predicted[t - 1]) for t in real)
    assert (
        presses.match(predicted[:, None], held[:, None], np.arange(len(held)), 9).right.sum()
        == expected
    )


def test_the_steadiest_path_is_the_best_of_all_paths():
    scores = np.random.default_rng(0).normal(size=(6, 3)) * 4
    best = max(
        itertools.product(range(3), repeat=6),
        key=lambda path: (
            scores[range(6), path].sum() - SWITCH_COST * np.count_nonzero(np.diff(path))
        ),
    )
    assert tuple(viterbi_path(scores)) == best


@pytest.mark.slow
def test_a_state_clone_dodges_like_its_teacher_and_starts_ppo(shipped_twin):
    teacher = windows_and_openings(encoder_params(shipped_twin), 9, attacks=False)
    api.add_episodes("d", episodes_of(played(shipped_twin, teacher, 20, 1024)), message="")
    run("models train clone --dataset d --out clone --set updates=500")
    recall = measures("clone")["dodge recall"]
    assert recall["interval"][0] > 0.8 > 0.1 > recall["baseline"]
    verdict = run("rl eval clone --json")
    assert (
        verdict["twin"]["hits_per_1000"] < verdict["baselines"]["never_dodge"]["hits_per_1000"] / 3
    )
    run("rl predict clone --dataset d --out p.parquet")
    assert 0.02 < pl.read_parquet("p.parquet")["p_dodge"].mean() < 0.08
    started = run("rl train --init clone --out run --total-timesteps 1 --set num_envs=64 --json")
    assert started["hits_per_1000"] < 17  # An untrained policy takes 23.
    add("other", 1)
    assert "needs two" in refused("models train clone --dataset other --out c")
    assert "keys and video" in refused("models train clone --dataset d --out c --set inputs=both")


@pytest.mark.parametrize(
    "parts",
    ["inputs=both temporal=gru head=chunk", "inputs=frames temporal=transformer head=events"],
)
@pytest.mark.slow
def test_a_clone_acts_a_step_at_a_time_as_it_was_scored_in_batches(shipped_twin, parts):
    trace = played(shipped_twin, fighter(encoder_params(shipped_twin), 9, key_prob=0.3), 4, 128)
    revision = api.add_episodes("d", episodes_of(trace, video=True), message="")
    small = "updates=12 width=8 frame_size=[16,16] batch_windows=2 learning_rate=0.05"
    run(
        "models train clone --dataset d --out clone --all-episodes "
        + " ".join(f"--set {x}" for x in f"{parts} {small}".split())
    )
    clone, selection = Clone.load("clone"), all_episodes(revision).sample(1)
    steps = selection.steps(RAW_COLUMNS)
    (act, parameters, memory), raw, live = clone.policy, recorded_observations(steps), []
    act = jax.jit(act)
    for row, frame in enumerate(
        read_frames(revision.video(selection.ids[0]), steps["video_time_s"], 16, 16)
    ):
        memory, keys = act(
            parameters, memory, jax.tree.map(lambda x, row=row: x[row], raw)._replace(frame=frame)
        )
        live.append(keys)
    assert clone.card.task == "move"
    assert 0 < np.mean(live) < 1
    assert np.mean(np.array(live) == clone.keys_down(selection, steps)) > 0.995
    assert "needs frames" in refused("rl eval clone")


@pytest.mark.slow
def test_vision_labels_unseen_clips_well_enough_to_time_strikes(shipped_twin):
    idle = fighter(encoder_params(shipped_twin), 9)
    api.add_episodes("d", episodes_of(played(shipped_twin, idle, 15, 640), video=True), message="")
    small = "--set updates=350 --set frame_size=[48,28] --set history_steps=1"
    run(f"models train vision --dataset d --out eye {small}")
    right = measures("eye")["animation right/the commonest"]
    assert right["value"] > 0.7 > 0.3 > right["baseline"]
    truth = played(shipped_twin, idle, 4, 640, seed=1)
    before = api.add_episodes("clips", episodes_of(truth, video=True, memory=False), message="")
    assert run("models label eye --dataset clips --json")["revision"] != before.id
    run("datasets check --dataset clips")
    assert api.query("select distinct assumed from episodes", "clips") == [
        {"assumed": ["model-labelled"]}
    ]
    assert api.open_dataset("clips").polars().collect()["label_confidence"].mean() > 0.5
    true_steps = (
        shipped_twin.strikes.group_by("boss_anim_id")
        .agg("mean_step")
        .rows_by_key("boss_anim_id", unique=True)
    )
    errors = [
        min(
            abs(window["strike_step"] - step)
            for step in true_steps.get(window["boss_anim_id"], [[99]])[0]
        )
        for window in run("features windows --dataset clips --json")
    ]
    assert len(errors) >= 4
    assert np.median(errors) <= 1
    assert len(run("features moves --dataset clips --json")) >= 10
    assert "lacks animations" in refused("models label eye --dataset d")
