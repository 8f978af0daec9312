"""`models train --out` loses no model, and no file of the user's."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from support import refused, run

import ranni_models
from ranni_datasets import RanniError
from ranni_models import Twin, train_twin
from ranni_models.artifacts.output import check_model_output, save_model
from ranni_models.artifacts.provenance import Provenance
from ranni_models.nn.train import SequenceConfig
from ranni_models.sequence_model import SequenceCard


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture
def fits(simulated, shipped_twin, monkeypatch):
    """The test folds of the twins that were fitted. Each takes the shipped tables."""
    folds = []

    def fit(selection, test_fold):
        folds.append(test_fold)
        card = shipped_twin.card.model_copy(
            update={"provenance": Provenance.of(selection, test_fold)}
        )
        return replace(shipped_twin, card=card)

    monkeypatch.setattr("ranni_models.twin.fitting.train.fit_twin", fit)
    monkeypatch.setattr("ranni_models.sequence_model.fit_twin", fit)
    monkeypatch.setattr(
        "ranni_models.twin.fitting.train.with_measured_abilities", lambda twin, *_: twin
    )
    shutil.copytree(simulated.store.workspace, ".", dirs_exist_ok=True)
    return folds


def test_only_the_same_training_replaces_a_model_and_others_stop_before_the_fit(fits):
    line = "models train twin --dataset sim --out m"
    run(line)
    Path("m/notes.txt").write_text("mine")
    run(line)
    before = contents("m")
    run("datasets filter \"source_name != 'twin-seed0-0'\" --dataset sim --into fewer")
    assert "another split" in refused(f"{line} --test-fold 1")
    assert "another split" in refused(f"{line} --all-episodes")
    assert "other data" in refused("models train twin --dataset fewer --out m")
    assert "a twin model" in refused("models train rudder --dataset sim --out m")
    assert contents("m") == before and fits == [0, 0]
    run(f"{line} --test-fold 1 --force")
    assert Twin.load("m").card.provenance.test_fold == 1 and contents("m")["notes.txt"] == b"mine"


@pytest.mark.parametrize("name", ["moves.csv", "model.json", "thesis.txt", "run.json"])
def test_a_folder_of_other_files_is_refused(fits, name):
    Path("m").mkdir()
    Path("m", name).write_text('{"kind": "mine"}')
    assert "other files" in refused("models train twin --dataset sim --out m")
    assert contents("m") == {name: b'{"kind": "mine"}'} and not fits


@pytest.mark.parametrize("name", ["constants.csv", "model.json"])
def test_an_edited_twin_is_kept_with_or_without_receipts(fits, name):
    train_twin("sim", "m")
    shutil.copytree("m", "unedited")
    Path("m", name).write_bytes(Path("m", name).read_bytes() + b"\n")
    before = contents(shutil.copytree("m", "copy"))
    for folder in ("m", "copy"):
        with pytest.raises(RanniError, match="edited"):
            train_twin("sim", folder)
        assert contents(folder) == before
    assert len(fits) == 2  # Only the copy, which has no receipts, had to be fitted to tell.
    train_twin("sim", "unedited")
    train_twin("sim", "m", force=True)
    assert contents("m") == contents("unedited")


def test_a_runs_models_are_kept(fits):
    train_twin("sim", "r/twin")
    Path("r/run.json").write_text(json.dumps({"provenance": None, "config": {}}))
    for out in ("r", "r/twin", "r/world"):
        assert "part of the run" in refused(f"models train twin --dataset sim --out {out}")


def test_seed_and_config_tell_models_apart_and_force_removes_only_a_models_files(fits):
    provenance = train_twin("sim", "m").card.provenance
    Path("m/mine.csv").write_text("mine")

    def card(**changes):
        config = SequenceConfig.model_construct(**changes)
        return SequenceCard.model_construct(kind="rudder", provenance=provenance, config=config)

    save_model("m", card(seed=0), lambda folder: card(seed=0).save(folder / "model.json"), True)
    assert set(contents("m")) == {"model.json", "mine.csv"}
    check_model_output("m", card(seed=0), False)
    for changes in ({"seed": 1}, {"seed": 0, "members": 99}):
        with pytest.raises(RanniError, match=f"not {max(changes.values())}"):
            check_model_output("m", card(**changes), False)


def test_a_retrain_that_fails_while_saving_leaves_the_old_model(fits, monkeypatch):
    train_twin("sim", "m")
    before = contents("m")

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(pl.DataFrame, "write_csv", full_disk)
    assert "No space" in refused("models train twin --dataset sim --out m --test-fold 1 --force")
    assert contents("m") == before


@pytest.mark.parametrize("moved", [0, 3, 8])
def test_a_retrain_that_is_killed_while_moving_in_is_finished_by_the_next_reader(
    fits, monkeypatch, moved
):
    train_twin("sim", "m")
    train_twin("sim", "expected", test_fold=1)
    allowed = iter(range(moved))

    def publish(source, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        source.replace(target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("ranni_models.artifacts.folder.publish", publish)
        train_twin("sim", "m", test_fold=1, force=True)
    assert Twin.load("m").card.provenance.test_fold == 1
    assert contents("m") == contents("expected")


def test_predictions_and_pages_keep_the_users_files_and_the_model(fits, rudder_folder):
    run("datasets filter \"source_name = 'twin-seed0-0'\" --dataset sim --into one")
    before = contents(shutil.copytree(rudder_folder, "r"))
    for command in ("predict r", "credit r --episode twin-seed0-0"):
        Path("out").write_text("mine")
        line = f"models {command} --dataset one"
        assert "--force" in refused(f"{line} --out out")
        assert Path("out").read_text() == "mine"
        assert "input" in refused(f"{line} --out r/weights.safetensors --force")
        run(f"{line} --out out --force")
        run(f"{line} --out out")
    assert "--force" in refused("models embed --dataset one --out out")
    with pytest.raises(RanniError, match="--force"):
        ranni_models.evaluate_rudder("r", page="out")
    assert contents("r") == before
