"""What users stored with a released version opens whole, and predicts the same."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hub_stand_in import Repo
from released.predictions import PREDICTIONS
from support import add, refused, run

import ranni_datasets as api

ARCHIVES = sorted(Path(__file__).parent.glob("format_*.tar.xz"))
# A key is pressed when its logit passes a threshold, which another processor may round across.
THRESHOLDED = {"p_dodge", "next_anim_id", "next_other_anim_id"}


@pytest.fixture(autouse=True, params=ARCHIVES, ids=lambda path: path.name.partition(".")[0])
def released(request, workspace):
    with tarfile.open(request.param) as archive:
        archive.extractall(workspace, filter="data")


@pytest.mark.parametrize("name", PREDICTIONS)
def test_it_holds_and_predicts_the_same(name):
    found, expected = PREDICTIONS[name](), pl.read_parquet(f"expected/{name}.parquet")
    assert len(found) == len(expected) > 0
    for column in expected:
        if column.name in THRESHOLDED:
            assert column.n_unique() > 1
            assert found[column.name].ne_missing(column).mean() < 0.005
        elif column.dtype.is_float():
            np.testing.assert_allclose(found[column.name], column, rtol=1e-3, atol=1e-4)
        else:
            assert found[column.name].to_list() == column.to_list(), column.name


def test_every_revision_is_whole_and_can_be_built_on():
    for dataset in api.list_datasets():
        for revision in api.history(dataset["dataset"]):
            assert api.check(f"{dataset['dataset']}@{revision['revision']}").damage == []
    assert api.merge(["fights"], "sim").totals()["episodes"] == 20
    assert api.check("sim").damage == []


def test_gc_keeps_what_its_runs_and_models_need():
    cards = [json.loads(path.read_text()) for path in Path().rglob("model.json")]
    needed = {"{dataset}@{revision}".format(**card["provenance"]) for card in cards}
    needed = {x for x in needed if not x.startswith("margit@")}  # the shipped twin's recordings
    games = api.query("select count(*) from games", "evolution")
    Path("catalog.yaml").write_text("")
    for name in (row["dataset"] for row in api.list_datasets()):
        refs = {"latest": add(name, 1).id}  # No pin, tag or sync protects an older revision.
        Path(f".ranni/datasets/{name}/refs.json").write_text(json.dumps(refs))
    assert api.collect_garbage(keep_last=1).revisions > 0
    assert len(needed) > 2
    assert [api.check(reference).damage for reference in needed] == [[]] * len(needed)
    assert api.query("select count(*) from games", "evolution") == games


def test_its_hub_repositories_can_be_pulled_and_pushed_to(hub, tmp_path):
    for folder in Path("hub").iterdir():
        hub.repos[f"ranni/{folder.name}"] = repo = Repo(private=True)
        for commit in sorted(folder.iterdir()):
            files = (path for path in commit.rglob("*") if path.is_file())
            repo.commits[commit.name.partition("-")[2]] = {
                path.relative_to(commit).as_posix(): path.read_bytes() for path in files
            }
    (other := tmp_path / "other").mkdir()
    shutil.copy("catalog.yaml", other)
    for name in ("sim", "sim@first", "fights"):
        assert api.open_dataset(name, other).id == api.open_dataset(name).id
        assert api.check(name, other).damage == []
    grown = api.merge(["fights"], "sim")
    api.push("sim")
    assert api.pull("sim", workspace=other).id == grown.id


@pytest.mark.slow
def test_an_interrupted_run_resumes():
    result = run("rl train --out runs/unfinished --json")
    steps = pl.read_ndjson("runs/unfinished/metrics.jsonl")["timesteps"]
    assert steps.to_list() == list(range(4096, result["timesteps"] + 1, 4096))
    assert result["timesteps"] >= 120_000


def test_the_other_runs_still_play():
    assert run("rl udp-play runs/udp --steps 5 --json")["played"]["steps"] == 5
    assert run("rl eval runs/duel --json")["overall"]["win_rate"] < 0.5  # It hardly trained.


def test_an_evolution_goes_on_and_replays():
    assert run("rl evolve --out runs/evolution --generations 3 --json")["generations"] == 3
    assert Path(run("rl replay runs/evolution -g 0-1 --json")["page"]).exists()


@pytest.mark.parametrize(
    ("card", "line"),
    [
        ("runs/dodge/run.json", "rl eval runs/dodge"),
        ("runs/dodge/twin/model.json", "rl predict runs/dodge --dataset sim --out p.parquet"),
        ("models/world/model.json", "models eval models/world"),
        ("runs/evolution/*/*/evolution.json", "rl replay runs/evolution --no-open"),
    ],
)
def test_a_card_from_a_later_version_asks_for_an_upgrade(card, line):
    (path,) = Path().glob(card)
    later = {"format_version": 99, "novelty": 1}
    path.write_text(json.dumps(json.loads(path.read_text()) | later))
    assert "Upgrade Project Ranni" in refused(line)
