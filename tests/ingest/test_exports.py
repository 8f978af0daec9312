"""`datasets export`, and importing what it wrote."""

from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from support import add, episode, names, refused, write_video

import ranni_datasets as api
from ranni_datasets.splits import same_side
from ranni_ingest import import_files

STEP = np.arange(60)
GAMES = pa.table({"game": pa.array([1, 1, 3], pa.int8()), "note": ["007", "=1+1", ""]})


def filmed(seed, **details):
    built = episode(seed, changes={"video_time_s": STEP / 9}, **details)
    return built._replace(write_video=lambda path: write_video(path, range(0, 100 * seed, 50)))


def varied(workspace):
    stand_in = filmed(
        1,
        source="simulated",
        source_name='=a, "b"  c\nd',
        boss="godrick",
        step_hz=12,
        policy="random",
        outcome="won",
        assumed=["video_offset"],
        licence="'-CC0",
        keybinds={"W": "move"},
        actions={"z, it's": STEP % 2 == 0, "a": STEP % 3 == 0},
        suspect={"teleported": STEP == 5, "missed_step": STEP == 5},
        content_hash="1234567890e12345",
    )
    details = {"source": "udp", "source_name": "u", "boss": "rooms", "step_hz": 30}
    idle = [
        api.build_episode({"reward": 0 * STEP}, content_hash=digit * 16, **details)
        for digit in "12"
    ]
    episodes = [stand_in, episode(2, assumed=["boss", "step_hz"]), *idle]
    return api.add_episodes("d", episodes, rows={"games": GAMES}, message="", workspace=workspace)


@pytest.mark.parametrize("form", ["parquet", "arrow", "csv"])
def test_an_export_imports_as_it_was_and_only_once(form, tmp_path):
    original = varied(tmp_path / "other")
    api.export_dataset(original, "out", form)
    copy = import_files(f"out/steps.{form}", "d")
    for table in ("episodes", "steps"):
        assert copy.arrow(table).to_pylist() == original.arrow(table).to_pylist()
    assert copy.duckdb().sql("from games").to_arrow_table().equals(GAMES)
    assert not api.check(copy).damage
    for paths in ("out", list(Path("out").iterdir())):
        assert import_files(paths, "d").id == copy.id
    assert import_files("out", "d", workspace=tmp_path / "other").id == original.id


def test_an_earlier_releases_csv_has_no_types_and_still_gives_lists():
    scores = pa.table({"hits": [[1, 2], []], "share": [[0.5], None], "note": ["[a", "007"]})
    original = api.add_episodes("d", [episode(1)], rows={"scores": scores}, message="")
    api.export_dataset("d", "out", "csv")
    Path("out/tables/types.json").unlink()
    copy = import_files("out", "copy").duckdb().sql("from scores").to_arrow_table()
    assert copy.to_pylist() == scores.to_pylist()
    assert import_files("out", "d").id == original.id


def test_a_trimmed_export_keeps_its_details_and_its_side(tmp_path):
    original = add("d", 1, boss="godrick", source="simulated", workspace=tmp_path / "other")
    api.export_dataset(original, "out", "csv")
    pl.read_csv("out/steps.csv", infer_schema=False)[10:].write_csv("out/steps.csv", separator=";")
    (piece,) = import_files("out", "d", licence="CC0").arrow("episodes").to_pylist()
    assert [piece[x] for x in ("source", "boss", "steps", "licence")] == [
        "simulated",
        "godrick",
        50,
        "CC0",
    ]
    assert same_side(piece["episode_id"], original.arrow("episodes")["episode_id"][0].as_py())


def test_exporting_again_leaves_nothing_stale_and_loses_nothing_else():
    api.export_dataset(varied(None), "out", "csv")
    Path("out/tables/mine.csv").write_text("mine")
    api.add_episodes("few", [filmed(3)], message="")
    api.export_dataset("few", "out")
    assert len(list(Path("out/media").iterdir())) == 1
    assert [path.name for path in Path("out/tables").iterdir()] == ["mine.csv"]
    assert len(pl.read_csv("out/episodes.csv")) == 1
    Path("out/steps.parquet").write_text("edited")
    assert "--force" in refused("datasets export --dataset d --out out")
    assert len(pl.read_parquet("out/episodes.parquet")) == 1
    api.export_dataset("d", "out", force=True)
    assert len(pl.read_parquet("out/steps.parquet")) == 240


def test_a_video_that_was_changed_is_refused():
    api.export_dataset(api.add_episodes("d", [filmed(1)], message=""), "out")
    (video,) = Path("out/media").iterdir()
    video.write_bytes(b"other")
    assert "has changed" in refused("ingest import out --dataset e")
    video.unlink()
    assert names(import_files("out", "e")) == ["e1"]
