"""Runs and models on the Hub's stand-in."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from support import refused, run

import ranni_rl


@pytest.fixture
def mine(dodge_run, workspace):
    """A run with a verdict, a path in its config, and a file of the user's."""
    (folder := Path("mine")).mkdir()
    shutil.copytree(dodge_run.folder / "twin", folder / "twin")
    for name in ("policy.safetensors", "metrics.jsonl", "report.html"):
        shutil.copy(dodge_run.folder / name, folder)
    config = dodge_run.config.changed({"twin": str(workspace / "secret" / "a|twin")})
    dodge_run.card.model_copy(update={"config": config}).save(folder / "run.json")
    (folder / "twin" / "notes.json").write_text("{}")
    add_verdict(folder, "first", 3.25)
    return folder


def add_verdict(folder, name, hits):
    (folder / "verdicts").mkdir(exist_ok=True)
    verdict = {"twin": {"hits_per_1000": hits, "hits_interval": [1, 9]}, "report": "C:\\secret\\r"}
    (folder / "verdicts" / f"{name}.json").write_text(json.dumps(verdict))


@pytest.mark.slow
def test_a_pulled_run_acts_alike_and_is_judged_without_its_dataset(hub, mine, simulated):
    commit = run("rl push mine --repo me/run --json")["hub_commit"]
    repo = hub.models["me/run"]
    assert repo.private and not hub.repos
    assert not {"report.html", "twin/notes.json"} & repo.files.keys()
    assert not [name for name, content in repo.files.items() if b"secret" in content]
    card = repo.files["README.md"].decode()
    assert all(x in card for x in (simulated.id, "SIMULATED", "3.25 (1.00 to 9.00)", r"a\|twin"))
    assert run("rl push mine --repo me/run --json")["files"] == 0

    add_verdict(mine, "second", 4.5)
    assert run("rl push mine --repo me/run --json")["files"] == 3
    run(f"rl pull me/run@{commit} --out theirs")
    assert len(list(Path("theirs/verdicts").iterdir())) == 1
    assert run("rl pull me/run --out theirs --json")["files"] == 1
    assert ranni_rl.predict("theirs", simulated).equals(ranni_rl.predict(mine, simulated))
    verdict = run("rl eval theirs --json")
    assert verdict["real"] is None and verdict["twin"]["hits_per_1000"] < 10


def test_nothing_becomes_public_unasked(hub, mine):
    run("rl push mine --repo me/run")
    (mine / "verdicts/first.json").unlink()
    assert "holds verdicts/first.json" in refused("rl push mine --repo me/run --public")
    (mine / "metrics.jsonl").write_text("")
    assert "holds another run" in refused("rl push mine --repo me/run")
    run("rl push mine --repo me/run --force")
    assert "verdicts/first.json" not in hub.models["me/run"].files
    assert "stays private" in refused("rl push mine --repo me/run --public")
    assert hub.models["me/run"].private

    run("rl push mine --repo me/new")
    run("rl push mine --repo me/new --public")
    assert not hub.models["me/new"].private
    add_verdict(mine, "later", 2)
    assert "is public, so nothing was sent" in refused("rl push mine --repo me/new")
    hub.models["me/new"].commit({"theirs.txt": b""})
    assert "did not push" in refused("rl push mine --repo me/new --public --force")


def test_a_pull_verifies_everything_before_it_writes(hub, mine):
    hub.fail("POST .*/commit/", "cut after")
    run("rl push mine --repo me/run")
    repo = hub.models["me/run"]
    assert len(repo.commits) == 2
    assert "`rl pull`" in refused("models pull me/run --out theirs")
    Path("taken").mkdir()
    Path("taken/notes.txt").touch()
    assert "left alone" in refused("rl pull me/run --out taken")
    sound = repo.files
    repo.commit(sound | {"twin/moves.csv": b"changed"})
    assert "does not match its sha256" in refused("rl pull me/run --out theirs")
    for name in ("../out.json", "/out.json", "code.py"):
        manifest = json.dumps({"kind": "run", "files": {name: "0" * 64}}).encode()
        repo.commit(sound | {"ranni.json": manifest})
        assert "should match pattern" in refused("rl pull me/run --out theirs")
    assert sorted(x.name for x in Path().iterdir()) == ["mine", "taken"]


def test_an_edited_twin_arrives_as_it_was_edited(hub, shipped_twin):
    shipped_twin.save(Path("twin"))
    edited = shipped_twin.strikes.with_columns(damage=2 * pl.col("damage"))
    edited.write_csv("twin/strikes.csv")
    run("models push twin --repo me/twin")
    assert "has not been judged" in hub.models["me/twin"].files["README.md"].decode()
    run("models pull me/twin --out theirs")
    assert ranni_rl.open_twin("theirs").twin.strikes.equals(edited)


@pytest.mark.slow
def test_a_models_card_has_its_scores(hub, simulated, rudder_folder, dodge_run):
    import ranni_models

    for name, folder in {"rudder": rudder_folder, "twin": dodge_run.folder / "twin"}.items():
        ranni_models.push_model(folder, f"me/{name}", workspace=simulated.store.workspace)
        assert "unseen" in hub.models[f"me/{name}"].files["README.md"].decode()
        ranni_models.pull_model(f"me/{name}", name)
    theirs, ours = (ranni_models.Rudder.load(x) for x in ("rudder", rudder_folder))
    assert theirs.predict(simulated).equals(ours.predict(simulated))
