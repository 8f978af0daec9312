"""The shell and the charts that every page shares, in a real browser."""

import pytest
from playwright.sync_api import expect
from support import add, refused

from ranni_datasets.ui.charts import Chart, Mark, Series
from ranni_datasets.ui.page import Section, Table, write_page

HOSTILE = '</script><img src=x onerror="throw 1">'
DRAWN = "Chart.getChart(document.querySelector('canvas'))"


@pytest.fixture
def page(browser_page, tmp_path):
    wins = Series("wins", [0, 1, 2], [0.1, float("nan"), 0.5], [0, None, 0.4], [0.2, None, 0.75])
    other = Series(HOSTILE, [0, 2], [0.3, 0.3], style="dashed")
    line = Chart([wins, other], "hours", "rate", percent=True, marks=[Mark("rest", 1, 1.5)])
    bars = Chart([Series("hits", ["one", HOSTILE], [3, 4])], "attack", "hits", title=HOSTILE)
    wide = Table([HOSTILE] * 9, [[None] * 9])
    sections = [Section("Line", [f"`{HOSTILE}`"], wide, [line]), Section("Bars", charts=[bars])]
    write_page(tmp_path / "page.html", HOSTILE, sections)
    browser_page.goto((tmp_path / "page.html").as_uri())
    return browser_page


def test_keys_and_pointer_read_a_chart_and_its_legend_hides_a_series(page):
    expect(page.locator("code")).to_have_text(HOSTILE)
    spoken = page.get_by_role("status")
    page.locator("canvas").first.press("End")
    expect(spoken.first).to_have_text(f"hours: 2. wins: 50% (40% to 75%). {HOSTILE}: 30%")
    page.get_by_role("button", name=HOSTILE).press("Enter")
    page.locator("canvas").first.press("Home")
    expect(spoken.first).to_have_text("hours: 0. wins: 10% (0% to 20%)")

    box = page.locator("canvas").first.bounding_box()
    page.locator("canvas").first.hover(position={"x": box["width"] - 30, "y": 60})
    page.wait_for_function(f"{DRAWN}.tooltip.title[0] === 'hours: 2'")

    page.locator("canvas").last.press("End")
    expect(spoken.last).to_have_text(f"{HOSTILE}. hits: 4")


def test_a_page_reflows_to_a_phone_and_follows_dark_mode(page):
    light = page.evaluate(f"{DRAWN}.data.datasets[0].borderColor")
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function(f"{DRAWN}.width <= 360 && document.documentElement.scrollWidth <= 360")
    assert page.evaluate(f"{DRAWN}.options.font.size") >= 12

    page.emulate_media(color_scheme="dark")
    page.wait_for_function(f"{DRAWN}.data.datasets[0].borderColor !== '{light}'")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 24, 31)")
    assert "Copyright (c) 2014" in page.content()  # Chart.js's licence travels with it.


def test_a_condition_that_nothing_meets_says_so():
    add("d", 1)
    assert "No episode of d@" in refused("datasets view --dataset d --where 'steps < 0'")
