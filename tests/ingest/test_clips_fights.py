"""Hits and blows in a real moving fight, and in fights whose bars cannot always be read."""

import av
import numpy as np
import pytest
from footage import still, with_bars, write_footage
from pytest import approx
from support import real

from ranni_ingest import ingest_videos

REAL_FIGHT = "margit_fight.mp4"


@pytest.fixture(autouse=True)
def no_ocr(monkeypatch):
    monkeypatch.setattr("ranni_ingest.clips.pipeline.ocr_is_installed", lambda: False)


def only_attempt(path):
    revision, (result,) = ingest_videos(path, "v")
    (episode,) = revision.polars("episodes").collect().to_dicts()
    return episode, revision.polars().collect(), result.message


def changes(steps, column):
    """When each change is first seen, and its size."""
    rows = np.flatnonzero(steps[column].to_numpy() > 0)
    return [(steps["time_s"][int(row)] + 1 / 9, steps[column][int(row)]) for row in rows]


def near(*expected):
    return [(approx(time_s, abs=0.25), approx(size, abs=0.03)) for time_s, size in expected]


def reencoded(height, fps, crf):
    with av.open(real("footage") / REAL_FIGHT) as source:
        frames = [frame.to_ndarray(format="bgr24") for frame in source.decode(video=0)]
    shots = [(frames[index * 16 // fps], 1 / fps) for index in range(20 * fps)]
    return write_footage("v.mp4", shots, height, fps, crf=crf)


@pytest.mark.parametrize("encoding", [None, (360, 10, 30)])
def test_the_real_fight_has_three_hits_and_three_blows(encoding):
    video = reencoded(*encoding) if encoding else real("footage") / REAL_FIGHT
    episode, steps, _ = only_attempt(video)
    assert (episode["outcome"], episode["heals"], episode["flagged_steps"]) == ("died", 0, 0)
    assert changes(steps, "damage_taken_frac") == near((9.38, 0.48), (11.19, 0.48), (14.6, 0.04))
    assert changes(steps, "damage_dealt_frac") == near((8.1, 0.042), (10.95, 0.042), (13.4, 0.042))
    assert steps["hero_fp_frac"].min() == 1
    sliver = steps.filter(steps["time_s"].is_between(11.5, 14.3))["hero_hp_frac"]
    assert sliver.to_list() == approx([0.04] * len(sliver), abs=0.02)


def test_what_covers_a_bar_is_no_hit_and_what_it_hid_is_flagged():
    def covered(image, rows, columns):
        image[rows, columns] = (90, 90, 90)
        return image

    fresh, hurt = (with_bars("nohud_gold", 0.8, hp) for hp in (1, 0.5))
    shots = [
        (fresh, 2),
        (covered(fresh.copy(), slice(850, 900), slice(1100, 1350)), 2),
        (fresh, 2),
        (covered(fresh.copy(), slice(20, 110), slice(100, 1100)), 2),
        (hurt, 2),
    ]
    episode, steps, _ = only_attempt(write_footage("v.mp4", shots, fps=4))
    assert (episode["hits"], episode["hits_dealt"], episode["heals"]) == (1, 0, 0)
    assert steps["boss_hp_frac"].drop_nulls().to_numpy() == approx(0.8, abs=0.005)
    hidden = steps.filter(steps["time_s"].is_between(6, 7.9))
    assert hidden["hero_hp_frac"].null_count() == len(hidden)
    assert hidden["flags"].to_list() == [["hud_hidden"]] * len(hidden)
    assert hidden["damage_taken_frac"].sum() == approx(0.5, abs=0.01)


def test_an_attempt_with_a_camera_over_the_heros_bars_says_so():
    image = still("sentinel_1").copy()
    image[:300, :600] = still("nohud_red_2")[400:700, 600:1200]
    episode, steps, message = only_attempt(write_footage("v.mp4", [(image, 2)], fps=4))
    assert episode["flags"] == ["hud_unreadable"] and "mostly unreadable" in message
    assert steps["hero_hp_frac"].null_count() == len(steps)
