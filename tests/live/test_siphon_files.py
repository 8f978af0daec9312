"""What users type: conditions, TOML files, traces and boundaries."""

import json
import operator
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import real, refused, run

from ranni_datasets import RanniError
from ranni_datasets.game.arena import Boundary, look_up, read_boundary
from ranni_datasets.game.profile import load_profile
from ranni_ingest import Setup
from ranni_ingest.siphon.conditions import parse_condition
from ranni_ingest.siphon.sampler import OPTIONAL_READS

OPERATORS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
OPERATORS |= {">": operator.gt, ">=": operator.ge}
COMPARISONS = st.tuples(st.sampled_from("AB"), st.sampled_from([*OPERATORS]), st.integers(-2, 2))


@given(
    st.lists(st.lists(COMPARISONS, min_size=1), min_size=1, max_size=4),
    st.integers(-2, 2),
    st.sampled_from(["", " "]),
)
def test_and_binds_tighter_than_or_and_an_unread_value_is_false(groups, a, gap):
    text = "||".join(f"{gap}&&".join(gap.join(map(str, x)) for x in group) for group in groups)
    expected = any(
        all(name == "A" and OPERATORS[op](a, x) for name, op, x in group) for group in groups
    )
    assert parse_condition(text).holds({"A": a}) == expected


@given(st.text("Hp<>=!&|() 1.e-", max_size=20))
def test_any_text_is_a_condition_or_is_refused(text):
    try:
        assert parse_condition(text).attributes
    except ValueError as error:
        assert "HeroHp <= 0" in str(error)


def test_upstreams_files_load_unchanged_and_agree_with_our_presets():
    from pysiphon import parse_config_file

    files = real("upstream")
    theirs = Setup.load(
        recorder=files / "er_recorder_config.toml",
        siphon=files / "er_siphon_config.toml",
        keybinds=files / "keybinds_v2.json",
    )
    ours = Setup.load()
    assert (theirs.host, theirs.save_file) == ("localhost:50051", None)
    assert (theirs.start, theirs.stops, theirs.bindings) == (ours.start, ours.stops, ours.bindings)
    lacking = ours.memory.attributes.keys() - theirs.memory.attributes.keys()
    assert lacking == set(OPTIONAL_READS)
    for name in ours.memory.attributes.keys() - lacking:
        assert theirs.memory.attributes[name] == ours.memory.attributes[name]
    dumped = json.loads(theirs.memory.model_dump_json())["attributes"]
    assert dumped == parse_config_file(files / "er_siphon_config.toml")[2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[episodes.a]\nstart_condition = '(HeroHp > 0)'", "without parentheses"),
        ("[episodes.a]\nstart_condition = 'HeroHP > 0'", "HeroHP"),
        ("[episodes.a]\nstart_conditon = 'HeroHp > 0'", "start_conditon"),
        ("[episodes.a]\nreset_method = 'bonfir'", "bonfire"),
        ("[episodes.a]\n[episodes.b]", "--boss"),
        ('[episodes.a]\nsave_file_dir = "C:\\Users"', "single quotes"),
        ("[server]\nhost = 'unix:/tmp/x'\n[episodes.a]", "host and a port"),
    ],
)
def test_a_bad_recorder_file_names_its_fault(text, cause):
    Path("r.toml").write_text(text, "utf-8-sig")
    with pytest.raises(RanniError, match=cause):
        Setup.load(recorder="r.toml")


def test_the_distance_field_agrees_with_the_geometry_of_a_box():
    field = Boundary(corners=((0, 0), (40, 0), (40, 20), (0, 20))).field()
    for place, expected in {
        (20, 3): (-3, 0, -1),
        (43, 10): (3, 1, 0),
        (43, 24): (5, 0.6, 0.8),
    }.items():
        assert look_up(field, np.array(place)) == pytest.approx(expected, abs=0.05)


def write_trace(points):
    path = [{"global_x": x, "global_y": y} for x, y in points]
    Path("trace.json").write_text(json.dumps({"player_path": path}))


def test_a_walk_twice_round_with_a_bad_read_becomes_the_workspaces_arena(workspace):
    angles = np.linspace(0, 4 * np.pi, 400)
    walk = [5, -30] + (15 + 0.1 * np.sin(7.3 * angles))[:, None] * np.c_[
        np.cos(angles), np.sin(angles)
    ]
    walk[50] = 150
    write_trace(walk.tolist())
    found = run("features arena trace.json --out profiles/margit.arena.json --json")
    assert found["area"] == pytest.approx(np.pi * 15**2, rel=0.05)
    assert load_profile("margit", workspace).boundary.signed_distance(5, -30) == pytest.approx(
        -15, abs=0.7
    )
    assert f"{found['area']:,.0f} square units" in Path("arena.html").read_text()
    assert "Name it a.html" in refused("features arena trace.json --chart a.png --out b.json")
    assert not [*Path().glob("[ab].*")]
    write_trace(walk[100:200].tolist())
    assert "all the way round" in refused("features arena trace.json")


def test_upstreams_trace_and_boundary_agree_with_ours(workspace):
    theirs = read_boundary(real("upstream") / "margit_arena_boundary.json")
    run(f"features arena {real('upstream')}/margit_arena_trace.json --out b.json")
    assert theirs.field(0.1).cells[..., 0].min() == pytest.approx(-13.56, abs=0.1)
    traced = read_boundary(Path("b.json")).polygon  # That walk kept clear of the edge.
    assert theirs.polygon.buffer(1).contains(traced)
    assert traced.area > 0.75 * theirs.polygon.area
    assert (
        load_profile("margit", workspace).boundary.polygon.hausdorff_distance(theirs.polygon) < 0.6
    )
