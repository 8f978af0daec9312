import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import add, real, refused, run

import ranni_datasets as api
from ranni_features import coach, dodge_windows, move_list, openings, read_windows, write_windows

IDLE, SWING, JAB = 2000020, 2003000, 2003039
CYCLE = [IDLE] * 20 + [SWING] * 30 + [JAB] * 10  # strikes at rows 30 and 45, then at 51


def person(name, presses, hits=(), repeats=12, step_hz=9):
    """The same cycle over and over. A roll shows 3 steps after each press."""
    pressed, hero, damage = np.zeros(60), np.full(60, 10020100), np.zeros(60)
    for row in presses:
        pressed[row], hero[row + 3 : row + 5] = 1, 27100
    damage[list(hits)] = 100
    cycle = {"boss_anim_id": CYCLE, "hero_anim_id": hero, "dodge": pressed, "damage_taken": damage}
    columns = {key: np.tile(values, repeats) for key, values in cycle.items()}
    episode = api.build_episode(
        columns, source="test", source_name="", boss="margit", step_hz=step_hz
    )
    return api.add_episodes(name, [episode], message="")


def test_demos_give_each_strikes_press_apart_from_its_roll():
    table = dodge_windows(person("d", presses=[27, 40, 46])).table
    found = table.select("boss_anim_id", "roll_step", "press_best_step", "in_move_before").rows()
    assert found == [(SWING, 10, 7, False), (SWING, 23, 20, False), (JAB, -1, -4, True)]


def test_random_play_finds_the_twins_own_strikes_and_lead(simulated, shipped_twin):
    table = dodge_windows(simulated).table.filter(pl.col("swings") > 200)
    both = table.join(shipped_twin.strikes, on=["boss_anim_id", "strike"])
    assert len(both) > 10
    assert (both["strike_mean_step"] - both["mean_step"]).abs().max() < 0.6
    assert (both["mean_step"] - both["press_best_step"]).is_between(2, 5.5).all()
    assert (both["hit_rate_best"] < 0.6 * both["hit_rate_undodged"]).all()


def test_the_real_windows_agree_with_the_humans(margit):
    ours = dodge_windows(margit).table
    seen = [row["boss_anim_id"] for row in api.query("from vocabulary", margit)]
    human = read_windows(real("upstream") / "dodge_windows.json").table
    assert len(human) == 22
    near = [
        ((ours.filter(boss_anim_id=anim_id)["strike_step"] - step).abs() <= 2).any()
        for anim_id, step in human.select("boss_anim_id", "roll_step").rows()
        if anim_id in seen
    ]
    assert np.mean(near) >= 0.8
    assert ours.filter(boss_anim_id=JAB)["in_move_before"].to_list() == [True, False]


def test_the_file_is_upstreams_and_reads_back(simulated, monkeypatch, tmp_path, browser_page):
    monkeypatch.chdir(simulated.store.workspace)
    file, page = tmp_path / "w.json", tmp_path / "w.html"
    written = run(f"features windows --dataset sim --export {file} --chart {page} --json")
    read = run(f"features windows --file {file} --json")
    assert [row["press_best_step"] for row in read] == [row["press_best_step"] for row in written]
    first = json.loads(file.read_text())["windows"]["10"][0]
    assert (first["anim_name"], round(first["dodge_mean_frames"])) in (
        ("2003000", 9),
        ("2003000", 10),
    )
    for command in ("moves", "windows", "openings", "coach"):
        printed = run(f"features {command} --dataset sim")
        assert "2003014  Two dagger slashes" in printed
        assert max(map(len, printed.splitlines())) <= 80
    browser_page.goto(page.as_uri())
    figure = browser_page.locator("figure", has_text="Two dagger slashes (2003014), strike 2")
    figure.locator("canvas").press("Home")
    assert "with a press" in figure.get_by_role("status").text_content()
    lowest_s = browser_page.evaluate(
        """[...document.querySelectorAll("canvas")].map((canvas) =>
            Chart.getChart(canvas).data.datasets[0].data.toSorted((a, b) => a.y - b.y)[0].x)"""
    )
    assert lowest_s == [row["press_best_s"] for row in written]


def test_moves_and_openings_of_a_known_cycle():
    revision = person("d", presses=[], hits=[30, 45, 51])
    swing = move_list(revision).filter(boss_anim_id=SWING).row(0, named=True)
    assert (swing["runs"], swing["steps"], swing["strike_steps"]) == (12, 30, [10, 25])
    assert swing["follow_ups"] == [{"next_anim_id": JAB, "share": 1}]
    found = openings(revision).select("boss_anim_id", "from_step", "safe_steps").rows()
    assert found == [(JAB, 2, 38), (SWING, 26, 5)]
    assert all(str(SWING) in run(f"features {x} --dataset d") for x in ("moves", "openings"))


@pytest.mark.parametrize(
    ("presses", "verdict"),
    [
        ([23], "early"),
        ([29], "late"),
        ([27], "on_time"),
        ([], "no_roll"),
        (range(22, 28), "no_roll"),
    ],
)
def test_the_coach_says_why_each_hit_landed(presses, verdict):
    write_windows(dodge_windows(person("expert", presses=[27])), "w.json")
    person("me", presses, hits=[30])
    (row,) = run("features coach --dataset me --windows w.json --json")
    assert (row["swings"], row["hits"], row[verdict]) == (12, 12, 12)


def test_the_coach_compares_in_seconds_across_step_rates():
    windows = dodge_windows(person("expert", presses=[27]))
    (row,) = coach(person("me", presses=[34], hits=[40], step_hz=18), windows).to_dicts()
    assert row["on_time"] == 12


def test_derived_tables_are_built_once_and_rebuilt_if_damaged():
    revision = person("d", presses=[27], hits=[45])
    person("e", presses=[], repeats=2)
    sql = (
        "from rolls select (from runs select count()) a, (from e.runs select count()) b, count() c"
    )
    assert api.query(sql, ["d", "e"]) == [{"a": 36, "b": 6, "c": 12}]
    (path,) = (revision.store.derived / revision.id).glob("runs-*")
    built = path.stat().st_mtime_ns
    assert len(api.query("from runs", "d")) == 36
    assert path.stat().st_mtime_ns == built
    path.write_bytes(b"x")
    assert len(api.query("from runs", "d")) == 36
    ahead = [row["hit_ahead"] for row in api.query("from sequences", "d")]
    hit = np.tile(np.arange(60) == 45, 12)
    assert ahead == [hit[t + 2 : t + 6].any() if t + 5 < 720 else None for t in range(720)]


def test_too_little_data_or_a_bad_file_is_a_message():
    person("d", presses=[], repeats=1)
    assert "too few" in refused("features windows --dataset d")
    assert "Name it x.html" in refused("features windows --dataset d --chart x.png")
    assert "no clean episode" in refused("features windows --dataset d --method random")
    add("d", 1, step_hz=16)
    assert "mixes step rates" in refused("features moves --dataset d")
    Path("w.json").write_text('{"anim_vocab": {}, "windows": {"3": [{"dodge_mean_frames": 4}]}}')
    assert "dodge_std_frames" in refused("features windows --file w.json")


@pytest.mark.slow
def test_features_are_the_same_when_the_dataset_is_read_in_batches(simulated, monkeypatch):
    from ranni_features import coach, dodge_windows, move_list, openings

    def everything():
        windows = (dodge_windows(simulated, method=x).table for x in ("random", "hits"))
        return [*windows, move_list(simulated), openings(simulated), coach(simulated)]

    whole = everything()
    monkeypatch.setattr("ranni_features.fights.BATCH_STEPS", 50_000)
    for batched, expected in zip(everything(), whole, strict=True):
        assert_frame_equal(batched, expected, check_row_order=False)


def test_windows_timed_from_hits_alone_are_drawn_too(simulated, tmp_path):
    from ranni_features import dodge_windows, draw_windows

    draw_windows(dodge_windows(simulated, method="hits"), tmp_path / "hits.html")
    assert "2003014" in (tmp_path / "hits.html").read_text()
