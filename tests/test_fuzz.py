"""Whatever is done to a file, it is read or it is refused in words."""

import io
import json
import shutil
import subprocess
import tomllib
import zipfile
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import BIN, add, columns, refused, write_npz

import ranni_datasets as api
from ranni_datasets import RanniError
from ranni_datasets.game import profile
from ranni_datasets.game.arena import read_boundary, write_boundary
from ranni_datasets.util.files import read_yaml
from ranni_features import read_windows, write_windows
from ranni_features.windows.file import expert_windows
from ranni_ingest import import_files
from ranni_ingest.siphon.settings import PRESETS, MemoryMap, RecorderFile
from ranni_ingest.udp.settings import GameConfig
from ranni_ingest.user_files import read_keybinds, read_vocabulary
from ranni_models.cloning.model import CloneConfig
from ranni_models.twin.tables import SHIPPED_TWIN, Twin
from ranni_rl import Run, TrainConfig
from ranni_rl.duel.config import EvolveConfig

ODD = [None, True, 0, -1, 2**63, 1e308, float("nan"), "", "../x", "1", "\0", "²", [], {}]
VALUES = st.recursive(
    st.sampled_from(ODD) | st.integers(-9, 99) | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)
MARGIT = profile.load_profile("margit", Path("nowhere"))
MEMORY_CAP_KB = 2**20


def spoiled(draw, value, depth=0):
    """With one part, at any depth, replaced, renamed or left out."""
    if not value or not isinstance(value, dict | list) or (depth and draw(st.integers(0, 3)) == 0):
        return draw(VALUES)
    value = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    how = draw(st.sampled_from(["change", "change", "change", "drop", "rename"]))
    if how == "change":
        value[key] = spoiled(draw, value[key], depth + 1)
    elif (part := value.pop(key)) and how == "rename" and isinstance(value, dict):
        value[draw(st.sampled_from(["", "²", "../x", "-1", "1e3"]))] = part
    return value


def spoil_file(draw, path, content):
    Path(path).write_text(json.dumps(spoiled(draw, content)))
    return Path(path)


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        *((x, x().model_dump(mode="json")) for x in (TrainConfig, EvolveConfig, CloneConfig)),
        (GameConfig, GameConfig().model_dump(mode="json")),
        (profile.Profile, MARGIT.model_dump(mode="json")),
        (MemoryMap, tomllib.loads((PRESETS / "memory.toml").read_text())),
        (RecorderFile, tomllib.loads((PRESETS / "margit.toml").read_text())),
    ],
    ids=lambda x: getattr(x, "__name__", ""),
)
@settings(max_examples=150)
@given(data=st.data())
def test_a_config_is_refused_or_survives_being_saved(kind, content, data):
    try:
        config = kind.parse(spoiled(data.draw, content), "The config")
    except RanniError as error:
        assert str(error).startswith("The config: ")
    else:
        assert kind.parse(config.model_dump_json().encode(), "Its copy") == config


def _written(write, value):
    write(value, Path("sample.json"))
    return json.loads(Path("sample.json").read_text())


@pytest.mark.parametrize(
    ("read", "sample"),
    [
        (read_keybinds, lambda: {"keybinds": {"W": "move_forward", "LEFT": "attack"}}),
        (read_keybinds, lambda: {"actions": {"dodge": {"key": "SPACE", "mouse": None}}}),
        (read_vocabulary, lambda: {"vocab": {"0": 0, "2003000": 1}}),
        (read_boundary, lambda: _written(write_boundary, MARGIT.boundary)),
        (read_windows, lambda: _written(write_windows, expert_windows(MARGIT, 9))),
    ],
)
@settings(max_examples=100)
@given(data=st.data())
def test_a_json_file_is_read_or_named_in_the_error(read, sample, data):
    try:
        assert read(spoil_file(data.draw, "mine.json", sample())) is not None
    except RanniError as error:
        assert "mine.json" in str(error)


@pytest.mark.parametrize("pattern", ["revisions/*.json", "refs.json"])
def test_a_spoiled_manifest_never_gives_other_rows(pattern, workspace):
    add("d", 1)
    (path,) = workspace.glob(f".ranni/datasets/d/{pattern}")
    content = json.loads(path.read_text())

    @given(st.data())
    def check(data):
        spoil_file(data.draw, path, content)
        with suppress(RanniError):
            assert api.query("select count(*) n from steps", "d") == [{"n": 60}]

    check()


@pytest.mark.parametrize("name", ["a.npz", "a.parquet"])
def test_a_damaged_recording_is_imported_or_named(name):
    write_npz("a.npz", 1)
    pl.DataFrame(columns(1)).write_parquet("a.parquet")
    whole = Path(name).read_bytes()

    @example(2, b"\x01", True)  # an offset before the start of the zip
    @example(whole.rfind(b"boss_hp", 0, whole.find(b"ARROW:schema")), b"\x80", False)
    @given(st.integers(0, len(whole) - 1), st.binary(min_size=1, max_size=4), st.booleans())
    def check(place, noise, from_end):
        place = len(whole) - 1 - place % 700 if from_end else place  # Both keep an index there.
        Path(name).write_bytes(whole[:place] + noise + whole[place + len(noise) :])
        try:
            assert import_files(name, "d").manifest.shards
        except RanniError as error:
            assert name in str(error)

    check()


def lying_npz():
    write_npz("bomb", 1)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<i8", "fortran_order": False, "shape": (10**11,)}
    )
    with zipfile.ZipFile("bomb.npz") as honest, zipfile.ZipFile("bomb2.npz", "w") as archive:
        for name in honest.namelist():
            archive.writestr(name, header.getvalue() if "hero_hp" in name else honest.read(name))
    return "ingest import bomb2.npz --dataset d"


def endless_parquet():
    duckdb.sql("copy (select 1 boss_hp from range(60_000_000)) to 'bomb.parquet'")
    return "ingest import bomb.parquet --dataset d"


def wordy_parquet():
    rows = "select 1 boss_hp, repeat('a', 100_000) actions from range(30_000)"
    duckdb.sql(f"copy ({rows}) to 'bomb.parquet'")
    return "ingest import bomb.parquet --dataset d"


def write_aliases(path):
    lines = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}' if n else '1'] * 9)}]" for n in range(12)]
    Path(path).write_text("\n".join([*lines, "task: *k11", "rules: {slash: *k11}"]))


@pytest.mark.parametrize("bomb", [lying_npz, endless_parquet, wordy_parquet])
def test_a_file_that_inflates_enormously_is_refused_in_little_memory(bomb, workspace):
    command, *arguments = bomb().split()
    result = subprocess.run(
        ["sh", "-c", f'ulimit -d {MEMORY_CAP_KB} && exec "$0" "$@"', BIN / command, *arguments],
        capture_output=True,
        text=True,
        timeout=30,
    )
    assert result.stderr.startswith("Error: bomb"), result.stderr
    assert not [*workspace.glob(".ranni/datasets/*/refs.json")]


def test_yaml_aliases_work_but_cannot_multiply():
    Path("fine.yaml").write_text("a: &blade {damage: 4}\nb: *blade")
    assert read_yaml(Path("fine.yaml"))["b"] == {"damage": 4}
    write_aliases("bomb.yaml")
    assert "aliases" in refused("rl train --out run --config bomb.yaml")


@pytest.mark.parametrize("key", ["boss", "dataset"])
def test_a_shared_model_cannot_name_a_path(key, workspace):
    folder = shutil.copytree(SHIPPED_TWIN, workspace / "shared" / "twin")
    card = json.loads((folder / "model.json").read_text())
    card["provenance"][key] = "../../outside"
    (folder / "model.json").write_text(json.dumps(card))
    (folder.parent / "run.json").write_text(
        json.dumps({"provenance": card["provenance"], "config": {}})
    )
    for opening in (lambda: Twin.load(folder), lambda: Run.open(folder.parent)):
        with pytest.raises(RanniError, match="outside"):
            opening()
