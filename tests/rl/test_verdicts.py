import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from gaps import copy_dataset, missed_rows, with_gaps
from support import run

from ranni_datasets import add_episodes, open_dataset
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.twin.record import simulated_episodes

RENUMBERED = [2003000, 2003006, 2003009, 2003014, 2003015]


@pytest.fixture
def unseen(shipped_twin, monkeypatch):
    monkeypatch.setattr("ranni_models.evaluation.in_twin.EPISODES", 32)
    monkeypatch.setattr("ranni_models.evaluation.judge.TWIN_EPISODES", 64)
    return add_episodes(
        "unseen", simulated_episodes(shipped_twin, scripted(0.1), 12, 7), message=""
    )


@pytest.fixture
def patched(unseen):
    """Five attacks are renumbered, 2% of steps are missed, and one episode has no distance."""
    rng = np.random.default_rng(0)

    def change(index, columns):
        anim_id = columns["boss_anim_id"]
        columns["boss_anim_id"] = anim_id + 500 * np.isin(anim_id, RENUMBERED)
        columns["dist_to_boss"] = columns["dist_to_boss"] * (np.nan if index == 0 else 1)
        return with_gaps(columns, missed_rows(rng, len(anim_id), 0.02, 1))

    return copy_dataset(unseen, "patched", change)


def check_warnings(found):
    steps = open_dataset("unseen").polars().collect()
    renumbered = steps["boss_anim_id"].is_in(RENUMBERED)
    unknown = found["unknown_moves"]
    assert sorted(unknown["boss_anim_ids"][:5]) == [x + 500 for x in RENUMBERED]
    assert unknown["steps_share"] == pytest.approx(renumbered.mean(), abs=0.03)
    hits_share = renumbered.filter(steps["damage_taken"] > 0).mean()
    assert unknown["hits_share"] == pytest.approx(hits_share, abs=0.05)
    assert found["gaps"]["missed_steps"] == pytest.approx(1024 + 0.02 * 11 * 1024, abs=60)
    assert "were missed" in found["warnings"][0]
    assert "2003514" in found["warnings"][1]


def test_each_verdict_is_kept_and_names_what_it_left_out(dodge_run, patched):
    shutil.copytree(dodge_run.folder, "run", ignore=shutil.ignore_patterns("verdicts"))
    Path("run/report.html").write_text("The only copy of an old verdict")
    first = run("rl eval run --dataset patched --no-world --json")
    check_warnings(first)
    assert first["record_next"][0].startswith("The twin lacks")
    # Most hits are in moves that the twin lacks, and they must still count.
    assert first["baselines"]["never"]["real"]["hits_per_1000"] == pytest.approx(34, abs=8)
    assert first.pop("better_than_random")
    assert "were missed" not in run("rl eval run --dataset unseen --no-world")

    def kept(pattern):
        (path,) = Path("run/verdicts").glob(pattern)
        return path.read_text()

    assert json.loads(kept(f"patched-{patched.id[:12]}-unseen-*.json")) == first | {"seed": 0}
    assert "2003514" in kept("patched-*.html")
    assert json.loads(kept("unseen-*.json"))["real"]["episodes"] == 12
    assert kept("report-*.html") == "The only copy of an old verdict"
    assert "verdicts/patched-" in Path("run/report.html").read_text()
    assert run("rl predict run --dataset patched --out p.parquet --json")["rows"] == 12 * 1024


def test_a_twins_evaluation_names_them_too(dodge_run, patched):
    line = f"models eval '{dodge_run.folder / 'twin'}' --dataset patched"
    check_warnings(run(f"{line} --json"))
    assert "unknown moves" in run(line)
