from functools import partial

import numpy as np
from playwright.sync_api import expect
from support import columns, episode, run, write_video

import ranni_datasets as api

HOSTILE = '</script><img src=x onerror="throw 1">'


def hover_step(page, step, steps):
    box = page.locator("#timeline").bounding_box()
    page.mouse.move(box["x"] + 84 + (box["width"] - 84) * (step + 0.5) / steps, box["y"] + 20)


def test_filters_timeline_and_video(browser_page, workspace):
    times_s = np.arange(20) / 9
    filmed = episode(2, 20, {"video_time_s": times_s}, source="siphon", source_name=HOSTILE)
    filmed = filmed._replace(write_video=partial(write_video, times_ms=map(int, times_s * 1000)))
    api.add_episodes("d", [episode(1, source_name="0"), filmed], message="")
    run("datasets view --dataset d --out 'my page #1.html'")
    page = browser_page
    page.goto((workspace / "my page #1.html").as_uri())
    expect(page.locator("#timeline")).to_have_attribute("data-span", "6.67")
    page.locator("#timeline").scroll_into_view_if_needed()
    hit = int(columns(1)["damage_taken"].argmax())
    hover_step(page, hit, 60)
    expect(page.locator("#readout")).to_contain_text(f"step {hit} ")
    expect(page.locator("#readout")).to_contain_text("hit for 110")
    page.click("#zoom-in")
    expect(page.locator("#timeline")).to_have_attribute("data-span", "3.33")

    page.select_option("#source", "siphon")
    expect(page.locator("#count")).to_have_text("1 of 2 episodes")
    page.click("tbody tr")
    expect(page.locator("#name")).to_have_text(HOSTILE)
    page.wait_for_function("video.readyState > 0")
    hover_step(page, 9, 20)
    page.mouse.down()
    page.mouse.up()
    assert round(page.evaluate("video.currentTime"), 2) == 1


def test_two_thousand_episodes_put_only_a_page_of_rows_in_the_document(browser_page):
    api.add_episodes("d", (episode(seed, 20) for seed in range(2000)), message="")
    page = browser_page
    page.goto(api.write_viewer("d").resolve().as_uri())
    expect(page.locator("tbody tr")).to_have_count(100)
    page.fill("#search", "e1999")
    page.click("tbody tr:has-text('e1999')")
    expect(page.locator("#name")).to_have_text("e1999")
