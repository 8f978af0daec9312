"""Each command that writes a file follows the one rule for outputs."""

import json
from pathlib import Path

import pytest
from PIL import Image
from support import refused, run

import ranni_features
import ranni_ingest
from ranni_datasets import RanniError
from ranni_datasets.game.profile import load_profile
from ranni_features.windows.file import expert_windows
from ranni_ingest.clock import Clock


@pytest.fixture
def inputs(workspace):
    windows = expert_windows(load_profile("margit", workspace), 9)
    few = type(windows)(**vars(windows) | {"table": windows.table.head(1)})
    ranni_features.write_windows(few, "windows.json")
    Path("edge.json").write_text(json.dumps({"polygon": [[0, 0], [9, 0], [9, 9], [0, 9]]}))
    Path("mine").write_text("mine")


@pytest.mark.parametrize(
    ("command", "source", "option"),
    [("windows --file", "windows.json", "--export"), ("arena", "edge.json", "--out")],
)
def test_features_writes_both_outputs_or_neither(inputs, workspace, command, source, option):
    line = f"features {command} {source}"
    before = {path: path.read_bytes() for path in workspace.iterdir()}
    for first, second in ((option, "--chart"), ("--chart", option)):
        assert "--force" in refused(f"{line} {first} new {second} mine")
        assert "input" in refused(f"{line} {first} new {second} {source} --force")
    assert "two outputs" in refused(f"{line} {option} new --chart ./new --force")
    assert {path: path.read_bytes() for path in workspace.iterdir()} == before
    run(f"{line} {option} mine --chart new --force")
    run(f"{line} {option} mine --chart new")
    assert json.loads(Path("mine").read_text()) and "<chart-group>" in Path("new").read_text()


def test_the_python_writers_refuse_too(inputs):
    windows = ranni_features.read_windows("windows.json")
    arena = ranni_features.read_arena("edge.json")
    writers = {"write_windows": windows, "draw_windows": windows}
    for name, value in (writers | {"write_arena": arena, "draw_arena": arena}).items():
        with pytest.raises(RanniError, match="--force"):
            getattr(ranni_features, name)(value, "mine")
    assert Path("mine").read_text() == "mine"


def test_a_trace_is_refused_before_the_walk_unless_it_is_forced(monkeypatch):
    class Game:
        connections, clock = 0, Clock()

        def __init__(self, _):
            Game.connections += 1

        initialise = close = lambda *_, **__: None
        read = lambda *_: 1.0  # noqa: E731

    monkeypatch.setattr("ranni_ingest.siphon.record.Link", Game)
    run("ingest trace --seconds 0.01")
    first = Path("trace.json").read_bytes()
    assert "--force" in refused("ingest trace --seconds 0.01")
    with pytest.raises(RanniError, match="folder is needed"):
        ranni_ingest.trace("trace.json/walk.json", force=True)
    assert Game.connections == 1 and Path("trace.json").read_bytes() == first
    run("ingest trace --seconds 0.01 --force")
    assert Path("trace.json").read_bytes() != first


def test_hud_drawings_are_checked_before_any_is_written():
    Image.new("RGB", (640, 360)).save("a.png")
    Path("2-a.hud.png").write_text("mine")
    assert "--force" in refused("ingest hud a.png a.png --draw .")
    assert not Path("1-a.hud.png").exists()
    run("ingest hud a.png a.png --draw . --force")
    run("ingest hud a.png a.png --draw .")


def test_rl_predict_and_demo_refuse_before_any_work():
    Path("r").mkdir()
    Path("r/run.json").write_text("{}")
    Path("mine").write_text("mine")
    assert "--force" in refused("rl predict r --dataset d --out mine")
    assert "input" in refused("rl predict r --dataset d --out r/run.json --force")
    assert "other files" in refused("rl demo --out r")
    assert [path.name for path in Path("r").iterdir()] == ["run.json"]


def test_a_demo_of_another_seed_needs_force_and_loses_nothing(monkeypatch):
    from support import episode, names

    from ranni_rl import demo

    monkeypatch.setattr(demo, "simulated_episodes", lambda *x: map(episode, (x[-1], x[-1] + 1)))
    monkeypatch.setattr(demo, "train", lambda _, out, __: out.mkdir(exist_ok=True))
    monkeypatch.setattr(demo, "evaluate", lambda *_, **__: None)
    demo.run_demo("out")
    demo.run_demo("out")
    with pytest.raises(RanniError, match="--force"):
        demo.run_demo("out", seed=5)
    assert names(demo.DATASET, "out") == ["e0", "e1"]
    demo.run_demo("out", seed=5, force=True)
    assert names(demo.DATASET, "out") == ["e5", "e6"] and Path("out/demo-1").is_dir()
