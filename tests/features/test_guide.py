"""The player's guide, of a made-up boss whose every time is known."""

import base64
import io
from functools import partial
from pathlib import Path

import av
import numpy as np
import pytest
from playwright.sync_api import expect
from support import refused, run

import ranni_datasets as api
from ranni_features import write_guide
from ranni_features.guide.attacks import plan_rolls
from ranni_ingest.video import encode_frames

IDLE, HEAVY, DOUBLE = 2000020, 2003020, 2003014
CYCLE = 90  # steps, so ten seconds: 20 idle, 30 heavy, 20 double and 20 idle
HEAVY_HIT, HEAVY_BEST, DOUBLE_HITS = 30, 27, (56, 59)  # as in the shipped windows
END_KEY = "\ue010"  # in WebDriver
HOSTILE = '</script><img src=x onerror="throw 1">'


def fight(presses=(), hits=None, cycles=12, filmed=False, chance=None, **details):
    hits = {HEAVY_HIT: 279} | dict.fromkeys(DOUBLE_HITS, 41) if hits is None else hits
    steps = np.arange(cycles * CYCLE)
    columns = {
        "boss_anim_id": np.tile(np.repeat([IDLE, HEAVY, DOUBLE, IDLE], [20, 30, 20, 20]), cycles),
        "hero_anim_id": np.full(len(steps), 10020100),
        "dodge": np.where(presses is None, np.nan, np.isin(steps % CYCLE, presses or ())),
        "damage_taken": np.array([hits.get(x % CYCLE, 0.0) for x in steps], float),
    }
    if chance:
        columns["dodge_prob"] = np.full(len(steps), chance)
    if filmed:  # The video starts two seconds before the episode, and its grey tells each frame.
        columns["video_time_s"] = 2 + steps / 9
    details = {"source": "test", "source_name": "", "boss": "margit", "step_hz": 9} | details
    episode = api.build_episode(columns, **details)
    frames = (np.full((36, 64, 3), 20 * (x % 12), np.uint8) for x in range(CYCLE + 18))
    return episode._replace(write_video=partial(encode_frames, frames, 9) if filmed else None)


def store(name, *episodes):
    api.add_episodes(name, episodes, message="")


def test_each_attack_has_the_facts_of_the_cycle():
    store("d", fight())
    heavy, double = run("features guide --dataset d --json")["attacks"]
    assert (heavy["name"], heavy["damage"], double["damage"]) == (
        "Wind-up release",
        [279],
        [41, 41],
    )
    assert (heavy["per_minute"], heavy["hp_per_minute"]) == (6, 6 * 279)
    assert (heavy["leads_to"], double["follows"]) == ([[DOUBLE, 1]], [[HEAVY, 1]])
    assert heavy["rolls"][0]["best_s"] == pytest.approx((HEAVY_BEST - 20) / 9, abs=0.01)
    assert heavy["opening"]["safe_s"] == pytest.approx((56 - 31) / 9, abs=0.01)
    assert [len(roll["strikes_s"]) for roll in double["rolls"]] == [2]


@pytest.mark.parametrize(
    ("second", "rolls"),
    [((0.3, 0.5, 0.7, 0.9), 1), ((0.5, 0.6, 0.7, 0.9), 2), ((0.3, 0.5, 0.7, 1.2), 2)],
)
def test_strikes_share_a_roll_only_if_windows_overlap_and_its_iframes_span_them(second, rolls):
    keys = ("press_from_s", "press_best_s", "press_to_s", "strike_mean_s")
    windows = [dict(zip(keys, x, strict=True)) for x in ((0.1, 0.2, 0.4, 0.6), second)]
    planned = plan_rolls(windows, iframes_s=0.43)
    assert len(planned) == rolls
    assert rolls == 2 or (planned[0].from_s, planned[0].best_s, planned[0].to_s) == (0.3, 0.35, 0.4)


def test_the_coach_and_the_guide_give_the_same_advice():
    store("me", fight(presses=[HEAVY_BEST - 4, 59]))
    printed = " ".join(run("features coach --dataset me").split())
    heavy, double = write_guide("me", "guide.html").advice.tips
    assert heavy.text == (
        "12 hits cost you 3,348 HP, 77% of your losses. "
        "You rolled about 0.44 s early 12 times. Wait longer."
    )
    assert "Strike 2: you rolled about 0.56 s late 12 times. Press sooner." in double.text
    assert f"1. Wind-up release (2003020): {heavy.text} 2. {double.label}: {double.text}" in printed
    assert heavy.text in Path("guide.html").read_text()


def test_only_a_player_is_coached_and_only_on_the_same_boss():
    store("bot", fight(policy="dodge"))
    store("me", fight(presses=[HEAVY_BEST], hits={}))
    store("other", fight(boss="godrick"))
    assert run("features guide --dataset bot --json")["advice"] is None
    advice = run("features guide --dataset bot --player me --json")["advice"]
    assert advice == {"summary": ["You were never hit in 1 fight."], "tips": []}
    assert "same boss" in refused("features guide --dataset bot --player other")
    assert "Name it g.html" in refused("features guide --dataset bot --out g.png")


def test_a_boss_with_no_profile_is_timed_from_hits_where_there_are_enough():
    once = fight(hits={DOUBLE_HITS[0]: 41}, cycles=1, boss="godrick")
    store("d", fight(hits={HEAVY_HIT: 279}, boss="godrick"), once)
    heavy, double = write_guide("d", "guide.html").attacks
    assert (heavy.boss_anim_id, heavy.name, heavy.basis) == (HEAVY, None, "hits")
    assert heavy.rolls[0].from_s < (HEAVY_BEST - 20) / 9 < heavy.rolls[0].to_s
    assert (double.rolls, double.damage, double.opening) == ([], [41], None)
    store("calm", fight(hits={}, boss="godrick"))
    assert "no attack" in refused("features guide --dataset calm")


def test_a_video_at_another_rate_gives_clips_and_no_figures():
    filmed = fight(None, cycles=1, filmed=True, step_hz=12, source="video")
    store("d", fight(presses=[22]), filmed)
    guide = write_guide("d", "guide.html")
    assert ([x.runs for x in guide.attacks], {*guide.clips}) == ([12, 12], {HEAVY, DOUBLE})


def test_a_clip_shows_its_cue_on_the_frame_of_the_best_press():
    store("d", fight(), fight(cycles=1, filmed=True))
    clip = write_guide("d", "guide.html").clips[HEAVY]
    with av.open(io.BytesIO(clip.mp4)) as video:
        frames = [x.to_ndarray(format="rgb24").astype(int) for x in video.decode(video=0)]
    cued = [x for x in frames if x[-9, 240, 1] - x[-9, 240, 0] > 100]
    assert 0 < len(cued) < len(frames) / 4
    assert cued[0][135, 240, 0] == pytest.approx(20 * ((18 + HEAVY_BEST) % 12), abs=9)
    assert base64.b64encode(clip.mp4).decode() in Path("guide.html").read_text()


def test_the_page_searches_plays_and_keeps_a_users_names_as_text(browser_page):
    store("d", fight(), fight(cycles=1, filmed=True, source_name=HOSTILE))
    Path("profiles").mkdir()
    Path("profiles/margit.yaml").write_text(f"move_names: {{{HEAVY}: '{HOSTILE}'}}")
    run("features guide --dataset d")
    page = browser_page
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(Path("guide.html").resolve().as_uri())
    heavy, double = page.locator("article").all()
    expect(heavy.locator("h3")).to_have_text(f"1. {HOSTILE} {HEAVY}")
    expect(heavy).to_contain_text("Roll at 0.78 s (from 0.56 to 0.89 s)")
    expect(double).to_contain_text("one roll can cover 2 strikes")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    window, best, strike = (
        heavy.locator(x).bounding_box() for x in (".window", ".best", ".strike")
    )
    assert window["x"] < best["x"] < window["x"] + window["width"] < strike["x"]

    page.fill("#search", "onerror")
    expect(double).to_be_hidden()
    heavy.get_by_role("link", name="Two dagger slashes").press("Enter")
    expect(double).to_be_in_viewport()

    page.select_option("#speed", "Quarter")
    video = heavy.locator("video")
    video.evaluate("x => x.play().then(() => x.pause())")
    video.evaluate("x => (x.currentTime = 0.78 - x.dataset.fromS)")
    assert video.evaluate("x => x.playbackRate") == 0.25
    page.wait_for_function(
        f"Math.abs(document.querySelector('.playhead').getBoundingClientRect().x - {best['x']}) < 4"
    )


def test_firefox_reads_a_chart_and_plays_a_clip(firefox):
    rng = np.random.default_rng(0)
    random = [
        fight(rng.choice(CYCLE, 9, replace=False).tolist(), cycles=2, chance=0.1) for _ in range(6)
    ]
    store("d", *random, fight(cycles=1, filmed=True))
    write_guide("d", "guide.html")
    firefox.tab("navigate", url=Path("guide.html").resolve().as_uri(), wait="complete")
    firefox.evaluate("document.querySelector('details').open = true")
    firefox.wait_for("document.querySelector('canvas').clientWidth > 300")
    firefox.evaluate("document.querySelector('canvas').focus()")
    firefox.press(END_KEY)
    firefox.wait_for("document.querySelector('figure').textContent.includes('with a press: ')")
    firefox.evaluate("document.querySelector('video').play()")
    firefox.wait_for("!document.querySelector('.playhead').hidden")
