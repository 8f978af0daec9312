import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import flip_byte, real, refused, run, write_npz

import ranni_datasets as api
from ranni_datasets.game.profile import load_profile
from ranni_ingest import import_files
from ranni_ingest.files.npz import infer_presses
from ranni_ingest.user_files import read_vocabulary


def summaries():
    return api.query("from episodes order by source_name", "d")


def test_importing_again_or_under_another_name_adds_nothing():
    arrays = write_npz("in/a.npz", 1)
    np.savez("in/metadata.npz", num_episodes=1)
    Path("in/notes.txt").write_text("hello")
    first = run("ingest import in --dataset d --json")
    shutil.copy("in/a.npz", "renamed.bin")
    assert run("ingest import in renamed.bin --dataset d --dodge-prob 0.1 --json") == first
    steps = api.open_dataset("d").polars().collect()
    assert steps["dodge"].to_list() == arrays["actions"].astype(bool).tolist()
    assert steps["reward"].to_list() == arrays["rewards"].tolist()
    assert (first["episodes"], first["steps"], summaries()[0]["source_name"]) == (1, 400, "a.npz")


def test_what_is_left_out_is_recorded_as_assumed():
    write_npz("a.npz", 1)
    write_npz("b.npz", 2)
    run("ingest import a.npz --dataset d")
    run("ingest import b.npz --dataset d --dodge-prob 0.1 --step-hz 10")
    a, b = summaries()
    assert {"dodge_prob", "step_hz"} <= set(a["assumed"]) - set(b["assumed"])
    assert (a["step_hz"], a["dodge_prob"], b["step_hz"]) == (9, 0.1, 10)


def test_a_contradicted_probability_is_refused_and_an_unstated_one_is_inferred():
    for seed in range(12):
        write_npz(f"in/{seed:02}.npz", seed, 1024, dodge_prob=0.1 if seed < 11 else 0.22)
    assert "11.npz presses" in refused("ingest import in --dataset d --dodge-prob 0.1")
    assert "cannot explain" in refused("ingest import in --dataset d --dodge-prob 0.2")
    assert "between 0 and 1" in refused("ingest import in --dataset d --dodge-prob 10")
    run("ingest import in --dataset d")
    assert [row["dodge_prob"] for row in summaries()] == [0.1] * 11 + [
        pytest.approx(0.22, abs=0.04)
    ]


def write_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("actions.npy", bytes(300 * 2**20))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:900]),
        flip_byte,
        lambda path: np.savez(path, weights=np.zeros(3)),
        lambda path: write_npz(path, 3, hero_hp=np.zeros(7)),
        lambda path: write_npz(path, 3, actions=np.zeros((400, 5))),
        lambda path: write_npz(path, 3, rewards=np.array([{}] * 400)),
        lambda path: write_npz(path, 3, rewards=np.array(["x"] * 400)),
        write_bomb,
    ],
)
def test_a_broken_or_foreign_file_is_named_and_changes_nothing(spoil):
    write_npz("first.npz", 1)
    before = import_files("first.npz", "d")
    write_npz("in/a.npz", 2)
    write_npz("in/bad.npz", 3)
    spoil(Path("in/bad.npz"))
    assert "bad.npz" in refused("ingest import in --dataset d")
    assert api.open_dataset("d").id == before.id


@pytest.mark.parametrize("observations", [40, 41])
def test_a_demo_gets_real_animation_ids_and_inferred_presses(observations):
    hero = np.full(observations, 10020100)
    hero[8:15] = hero[20:33] = 27100
    np.savez(
        "demo.npz",
        anim_idx=np.repeat([0, 10], [5, observations - 5]),
        elapsed_frames=np.arange(observations),
        dist_to_boss=np.ones(observations),
        sdf_value=np.full(observations, np.inf),
        hero_anim_id=hero,
        actions=np.zeros((40, 5)),
        rewards=np.append(np.zeros(39), 100),
        dones=np.arange(40) == 39,
        player_damage=np.zeros(40),
        boss_damage=np.ones(40),
        fps=15,
    )
    steps = import_files("demo.npz", "d").polars().collect()
    assert steps["boss_anim_id"].to_list() == [None] * 5 + [2003000] * 35
    assert steps["dodge"].arg_true().to_list() == [5, 17, 24]
    (summary,) = summaries()
    assert (summary["step_hz"], summary["outcome"], summary["dodge_prob"]) == (9, "won", None)
    assert {"dodge", "vocabulary"} <= set(summary["assumed"])
    Path("v.json").write_text(json.dumps({"vocab": {"<UNK>": 0, "777": 10}}))
    assert import_files(["demo.npz", "v.json"], "e").polars().collect()["boss_anim_id"][-1] == 777


def test_inferred_presses_lie_near_the_real_ones(margit, workspace):
    steps = margit.polars().collect()
    hero = load_profile("margit", workspace).hero
    inferred = np.flatnonzero(infer_presses(steps["hero_anim_id"].to_numpy(), hero, 9))
    pressed = steps["dodge"].to_numpy()
    near = pressed | np.roll(pressed, 1) | np.roll(pressed, -1)
    assert near[inferred].mean() > 0.75 > 2 * near.mean()


def test_the_real_totals_and_vocabulary(margit, shared, workspace):
    sql = "select count(*) n, sum(damage_taken) d, count_if(dodge) p from steps"
    assert api.query(sql, margit) == [{"n": 184_320, "d": 513_672, "p": 18_257}]
    shipped = dict(enumerate(load_profile("margit", workspace).demo_vocabulary, start=1))
    assert read_vocabulary(real("upstream") / "anim_vocab.json") == shipped
    stored = sum(file.bytes for file in margit.manifest.files)
    assert stored < sum(path.stat().st_size for path in (shared / "margit").iterdir())
