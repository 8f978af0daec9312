"""The episode viewer, used in Chromium as a person uses it."""

import io
import re
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from support import episode, refused, run
from viewing import HITS, HOSTILE, STEPS, painted, seen, viewer_episodes

import ranni_datasets as api
from ranni_ingest.journal import Header, Journal
from ranni_ingest.udp.recording import EpisodeRecorder, journal_episode

LAPTOP, PHONE = {"width": 1366, "height": 650}, {"width": 360, "height": 740}


class Viewer:
    def __init__(self, page, path, ids):
        self.page, self.address, self.ids = page, path.as_uri(), ids

    def open(self, name, more=""):
        self.page.goto(f"{self.address}#episode={self.ids[name]}{more}")
        expect(self.page.locator("#name")).to_have_text(name)

    def says(self, id, text):
        expect(self.page.locator(f"#{id}")).to_contain_text(text)

    def is_at(self, step):
        expect(self.page.locator("#timeline")).to_have_attribute("aria-valuenow", str(step))

    def shows(self, from_s, to_s):
        view = f"{from_s:.2f} {to_s:.2f}"
        expect(self.page.locator("#timeline")).to_have_attribute("data-view", view)

    def point(self, share, id="timeline"):
        box = self.page.locator(f"#{id}").bounding_box()
        return box["x"] + share * box["width"], box["y"] + 8

    def drag(self, start, stop, id="timeline"):
        self.page.mouse.move(*self.point(start, id))
        self.page.mouse.down()
        self.page.mouse.move(*self.point(stop, id), steps=3)
        self.page.mouse.up()

    def shows_frame(self, step):
        """Frame i of the video is a flat grey of 10 i."""
        self.shows_colour(10 * step)

    def shows_colour(self, colour):
        expect(self.page.locator("#video")).to_be_visible()
        x, y, width, height = self.page.locator("#video").bounding_box().values()
        middle = {"x": x + width / 2, "y": y + height / 2, "width": 1, "height": 1}

        def shown():
            return np.array(Image.open(io.BytesIO(self.page.screenshot(clip=middle))), int)[..., :3]

        for _ in range(300):  # A busy machine decodes late.
            if np.abs(shown() - colour).max() < 5:
                return
            self.page.wait_for_timeout(100)
        pytest.fail(f"The video shows {shown()}, not {colour}.")

    def lane(self, column):
        """The colours in each step's part of a lane."""
        pixels = painted(self.page, f"#lane-{column} canvas")
        parts = np.array_split(pixels, STEPS, axis=1)
        return [{tuple(x) for x in part[2, 8:-8].tolist()} for part in parts]

    def names(self):
        return self.page.locator("#list b").all_inner_texts()


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder, episodes = tmp_path_factory.mktemp("viewer"), viewer_episodes()
    revision = api.add_episodes("d", episodes, message="", workspace=folder)
    ids = {x.summary["source_name"]: x.summary["episode_id"] for x in episodes}
    return api.write_viewer(revision, folder / "my page #1.html"), ids


@pytest.fixture
def viewer(browser_page, written):
    browser_page.set_viewport_size(LAPTOP)
    return Viewer(browser_page, *written)


def test_a_link_a_reload_and_back_keep_the_place(viewer):
    page = viewer.page
    viewer.open("fight")
    page.select_option("#sort", "-hits")
    page.select_option("#source", "siphon")
    viewer.drag(0.1, 12.5 / STEPS)
    page.click("#zoom-in")
    page.wait_for_url(re.compile("zoom="))
    link = page.url

    def is_as_it_was():
        viewer.says("name", "fight")
        viewer.is_at(12)
        viewer.shows(0.6, 1.8)
        expect(page.locator("#sort")).to_have_value("-hits")
        assert viewer.names() == ["fight", HOSTILE]

    page.reload()
    is_as_it_was()
    page.click("#list li >> nth=1")
    viewer.says("name", HOSTILE)
    viewer.is_at(0)
    page.select_option("#source", "")
    page.go_back()
    expect(page.locator("#source")).to_have_value("siphon")
    page.go_back()
    is_as_it_was()

    viewer.open("udp", "&step=3&search=fight")  # a second link, pasted into the tab
    viewer.is_at(3)
    viewer.says("count", "1 of 4 episodes, without the one shown")
    page.goto(link)
    is_as_it_was()
    page.goto(f"{viewer.address}#{viewer.ids['udp']}")
    viewer.says("name", "udp")


def test_a_link_that_does_not_fit_the_page_says_so(viewer):
    page = viewer.page
    viewer.open("fight", "&step=99&zoom=9-x&outcome=fled&sort=constructor")
    for problem in ('step "99"', 'span "9-x"', 'outcome "fled"', 'sort "constructor"'):
        viewer.says("notice", problem)
    assert len(viewer.names()) == 4
    page.goto(f"{viewer.address}#episode=<b>gone</b>")
    viewer.says("notice", 'no episode "<b>gone</b>"')
    expect(page.locator("#episode")).to_be_hidden()
    page.keyboard.press("h")
    page.click("#list li:has-text('udp')")
    viewer.says("name", "udp")
    expect(page.locator("#notice")).to_be_hidden()


def test_a_drag_scrubs_the_video_and_no_hover_pan_or_zoom_does(viewer):
    page = viewer.page
    viewer.open("fight")
    page.mouse.move(*viewer.point(2.5 / STEPS))
    page.mouse.down()
    for step in (7, 16):
        page.mouse.move(*viewer.point((step + 0.5) / STEPS))
        viewer.shows_frame(step)
    page.mouse.up()
    page.mouse.move(*viewer.point((HITS[0] + 0.5) / STEPS))
    viewer.says("hover", "hit for 110 HP")
    page.click("#zoom-in")
    viewer.shows(1.0, 2.2)  # about 1.6 s
    page.keyboard.down("Shift")
    viewer.drag(0.25, 0.75)
    page.keyboard.up("Shift")
    viewer.shows(0.4, 1.6)
    viewer.drag(0.5, 0.05, "overview")
    viewer.shows(0, 1.2)
    expect(page.locator("#cursor")).to_be_hidden()
    page.mouse.move(*viewer.point(0.5))
    page.mouse.wheel(0, 2000)
    viewer.shows(0, 2.4)
    viewer.is_at(16)
    viewer.shows_frame(16)


def test_play_carries_the_video_and_the_view_to_the_end(viewer):
    page = viewer.page
    viewer.open("fight", "&step=4&zoom=0-0.8")
    viewer.shows_frame(4)
    page.keyboard.press("Space")
    viewer.is_at(STEPS - 1)
    viewer.says("play", "Play")
    expect(page.locator("#cursor")).to_be_visible()
    from_s, to_s = map(float, page.locator("#timeline").get_attribute("data-view").split())
    assert to_s - from_s == pytest.approx(0.8, abs=0.011)
    expect(page.locator("#no-frame")).to_be_visible()  # The film stops before the episode does.
    page.keyboard.press("Shift+H")
    viewer.shows_frame(HITS[1])
    viewer.open(HOSTILE)
    page.select_option("#speed", "8")
    page.click("#play")
    viewer.is_at(STEPS - 1)


def test_the_keys_reach_hits_flags_and_other_episodes(viewer):
    page = viewer.page
    viewer.open("fight")
    viewer.says("list", "2 steps: the hero left the arena, and was put back")
    for key, step in (("h", HITS[0]), ("h", HITS[1]), ("h", HITS[1]), ("Home", 0), ("f", 9)):
        page.keyboard.press(key)
        viewer.is_at(step)
    viewer.says("value-flags", "the hero left the arena")
    expect(page.locator("#next-flag")).to_be_disabled()  # Steps 9 and 10 are one stretch.
    page.press("#previous-hit", "Space")
    viewer.is_at(HITS[0])
    viewer.says("play", "Play")
    viewer.says("value-boss_anim_id", "Tail swipe (2003024)")
    page.locator("#search").press_sequentially("the arena")
    viewer.is_at(HITS[0])
    assert viewer.names() == ["fight"]
    page.fill("#search", "")
    page.press("#list", "ArrowDown")
    viewer.says("name", "footage")
    page.keyboard.press("h")
    viewer.says("value-taken", "12.5%")


def test_unknown_differs_from_none_and_each_move_from_its_neighbours(viewer):
    page, blank = viewer.page, {(0, 0, 0, 0)}
    viewer.open("fight")
    hits = viewer.lane("taken")
    assert hits[0] == blank and len(hits[HITS[0]]) == 1 and hits[HITS[0]] != blank
    assert len(hits[20]) > 1  # hatched
    viewer.says("value-taken", "none")
    viewer.open("fight", "&step=20")
    viewer.says("value-taken", "unknown")
    ((*stagger, _),) = viewer.lane("hero")[HITS[0] + 1]
    swatch = page.locator("#legend li:has-text('large stagger') i")
    expect(swatch).to_have_css("background-color", "rgb({}, {}, {})".format(*stagger))
    viewer.open(HOSTILE)
    assert all(a != b for a, b in pairwise(viewer.lane("boss_anim_id")))
    viewer.open("footage")
    viewer.says("lane-dodge", "not recorded")
    viewer.says(f"episode-{viewer.ids['footage']}", "presses unknown")
    viewer.says(f"episode-{viewer.ids[HOSTILE]}", "0 hits")
    for sort in ("presses", "-presses"):
        page.select_option("#sort", sort)
        assert set(viewer.names()[2:]) == {"footage", "udp"}


def test_a_recording_over_udp_keeps_its_colours(browser_page, workspace):
    colour = (200, 100, 20)
    about = {"source": "udp", "boss": "rooms", "policy": "random", "bindings": {"0": "wait"}}
    journal = Journal.create(
        Header(dataset="d", host="", protocol="udp", step_hz=0, **about), workspace
    )
    recorder = EpisodeRecorder(journal, (64, 64, 3))
    for _ in range(4):
        recorder.see(np.full((64, 64, 3), colour, np.uint8))
        recorder.add(0, True, reward=0)
    api.add_episodes("d", [journal_episode(recorder.finish())], message="")
    viewer = Viewer(browser_page, api.write_viewer("d").resolve(), {})
    browser_page.goto(viewer.address)
    viewer.shows_colour(colour)


def test_a_udp_episode_has_its_reward_lanes_and_none_of_a_fights(viewer):
    viewer.open("udp", "&step=2")
    lanes = viewer.page.locator("#lanes .lane").evaluate_all("all => all.map(x => x.id.slice(5))")
    assert lanes == ["actions", "reward", "e3b_bonus", "model_bonus", "flagged"]
    viewer.says("lane-reward", "-1 to 250000")
    for column, text in {"reward": "0", "e3b_bonus": "0.00002", "actions": "left"}.items():
        expect(viewer.page.locator(f"#value-{column}")).to_have_text(text)
    expect(viewer.page.locator("#ground")).to_be_hidden()


def test_the_fight_from_above_has_places_and_only_measured_facings(viewer):
    def extents(name, step):
        """Of each fighter, in pixels: its centre, and how far it reaches right, up, left, down."""
        viewer.open(name, f"&step={step}")
        viewer.is_at(step)
        found = {}
        for who in ("hero", "boss"):
            rows, columns = seen(viewer.page, "#above", who)
            x, y = np.median(columns), np.median(rows)
            reach = columns.max() - x, y - rows.min(), x - columns.min(), rows.max() - y
            found[who] = np.array([x, y]), np.array(reach)
        return found

    # The boss is at +X of the hero and faces -X. The hero faces +Y, and later -Y.
    early, late = extents("fight", 1), extents("fight", 22)
    dx, dy = early["boss"][0] - early["hero"][0]
    assert dx > 10 * abs(dy)
    assert [x[1].argmax() for x in (early["boss"], early["hero"], late["hero"])] == [2, 1, 3]
    assert np.ptp(extents(HOSTILE, 1)["hero"][1]) <= 1  # a plain disc


def test_a_video_that_is_not_there_says_why(viewer, written):
    viewer.open("udp")
    viewer.says("no-video", "No video was recorded")
    viewer.address = Path(shutil.copy(written[0], ".")).resolve().as_uri()
    viewer.open("fight")
    viewer.says("no-video", "my page #1_videos/")
    expect(viewer.page.locator("#video")).to_be_hidden()
    viewer.page.select_option("#speed", "8")
    viewer.page.click("#play")
    viewer.is_at(STEPS - 1)


def test_it_fits_a_laptop_and_a_phone_and_follows_dark_mode(viewer):
    page = viewer.page
    viewer.open("fight")
    for id in ("video", "above", "readout", "timeline", "legend"):
        expect(page.locator(f"#{id}")).to_be_in_viewport(ratio=0.99)
    light = viewer.lane("boss_anim_id")[0]
    page.emulate_media(color_scheme="dark")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert sum(max(viewer.lane("boss_anim_id")[0])) < sum(max(light)) - 200

    page.set_viewport_size(PHONE)
    expect(page.locator("#list")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.click("summary")
    page.click("#list li:has-text('udp')")
    viewer.says("name", "udp")
    expect(page.locator("#timeline")).to_be_in_viewport()


def test_a_finger_scrubs_and_two_zoom(viewer):
    browser = viewer.page.context.new_cdp_session(viewer.page)

    def touch(*strokes):
        for index, shares in enumerate([*strokes, ()]):
            kind = "touchStart" if index == 0 else "touchMove" if shares else "touchEnd"
            points = [dict(zip("xy", viewer.point(x), strict=True)) for x in shares]
            browser.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    viewer.open("fight")
    touch([3.5 / STEPS])
    viewer.is_at(3)
    touch([0.2], [0.3], [11.5 / STEPS])
    viewer.shows_frame(11)
    touch([0.4, 0.6], [0.35, 0.65], [0.3, 0.7])
    viewer.shows(0.6, 1.8)
    viewer.is_at(11)


def test_many_episodes_put_only_a_page_of_rows_in_the_document(browser_page):
    episodes = [episode(seed, 20) for seed in range(400)]
    api.add_episodes("d", episodes, message="")
    page, address = browser_page, api.write_viewer("d").resolve().as_uri()
    page.goto(f"{address}#episode={episodes[300].summary['episode_id']}")
    expect(page.locator("#list [aria-selected]")).to_be_in_viewport()
    expect(page.locator("#list li")).to_have_count(100)
    page.evaluate("list.scrollTop = 0")
    expect(page.locator("#list b").first).to_have_text("e150")
    expect(page.locator("#list b:text-is('e250')")).to_be_in_viewport()
    page.fill("#search", "e399")
    page.click("#list b:text-is('e399')")
    expect(page.locator("#name")).to_have_text("e399")


def test_a_condition_that_no_episode_meets_is_named():
    api.add_episodes("d", [episode(1)], message="")
    assert "No episode" in refused("datasets view --dataset d --where 'hits > 99'")
    assert Path(run("datasets view --dataset d --where 'hits < 99' --json")["out"]).exists()


@pytest.mark.slow
def test_firefox_scrubs_plays_and_keeps_its_place(firefox, written):
    if not firefox.evaluate(
        "document.createElement(`video`).canPlayType('video/mp4; codecs=avc1.64001f')"
    ):
        pytest.skip("Firefox needs libavcodec to play H.264")
    path, ids = written
    firefox.tab("navigate", url=f"{path.as_uri()}#episode={ids['fight']}", wait="complete")
    firefox.wait_for("$('video').readyState")
    firefox.drag("timeline", 0.1, 16.5 / STEPS)
    firefox.wait_for("Math.abs($('video').currentTime - 2) < 0.01")
    firefox.press("+")
    firefox.wait_for("location.hash.endsWith('step=16&zoom=1-2.2')")
    firefox.tab("reload", wait="complete")
    as_it_was = "$('timeline').dataset.view === '1.00 2.20' && $('timeline').ariaValueNow === '16'"
    firefox.wait_for(as_it_was)
    assert firefox.evaluate("document.documentElement.scrollHeight") == 650
    firefox.drag(f"episode-{ids['udp']}", 0.5)
    firefox.wait_for("$('lane-e3b_bonus')")
    firefox.tab("traverseHistory", delta=-1)
    firefox.wait_for(as_it_was)
    firefox.press("p")
    firefox.wait_for(f"$('timeline').ariaValueNow === '{STEPS - 1}'")
