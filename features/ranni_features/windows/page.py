"""A chart of each strike's dodge window, and a page of them."""

from pathlib import Path
from typing import Any

from ranni_datasets.outputs import output_file, require_page_name
from ranni_datasets.ui.charts import Chart, Mark, Series
from ranni_datasets.ui.page import Section, write_page
from ranni_features.windows.measure import CHART_COMMAND, Windows

CURVE_MEANINGS = {
    "random": "The curve is the chance of that hit if you aim your press at that moment, and "
    "sometimes slip by a step, with a 95% band. Other random presses fall nearby, so a clean "
    "dodge does better than it shows.",
    "demos": "The dots are the share of the attack's runs that were dodged by a press then.",
}


def strike_charts(windows: Windows, boss_anim_id: int) -> list[Chart]:
    """A chart for each strike of the attack, in seconds."""
    strikes = windows.table.filter(boss_anim_id=boss_anim_id).to_dicts()
    label = windows.profile.move_label(boss_anim_id)
    return [
        _chart(windows, row, label + f", strike {place}" * (len(strikes) > 1))
        for place, row in enumerate(strikes, start=1)
    ]


def _chart(windows: Windows, strike: dict[str, Any], title: str) -> Chart:
    curve = windows.curves.filter(boss_anim_id=strike["boss_anim_id"], strike=strike["strike"])
    times_s, undodged = (curve["step"] / windows.step_hz).round(3), strike["hit_rate_undodged"]
    if undodged is not None:
        subject = "chance of the hit"
        series = [
            Series("with a press", times_s, *curve.select("value", "low", "high"), colour="blue"),
            Series("with none", times_s, [undodged] * len(curve), style="dashed", colour="grey"),
        ]
    else:
        subject = "share of runs"
        series = [Series("dodged", times_s, curve["value"], style="points")] * bool(len(curve))
    marks = [
        Mark("window", strike["press_from_s"], strike["press_to_s"], colour="green"),
        Mark("best press", strike["press_best_s"], colour="green"),
        Mark("strike lands", strike["strike_mean_s"], colour="red"),
    ]
    seen_s = [*times_s, strike["press_from_s"], strike["press_to_s"], strike["strike_mean_s"]]
    return Chart(
        series,
        "seconds into the attack",
        subject,
        title=title,
        marks=marks,
        x_range=(min(seen_s) - 0.1, max(seen_s) + 0.1),
        y_range=(0, 1),
        percent=True,
    )


def draw_windows(windows: Windows, path: Path | str, *, force: bool = False) -> None:
    require_page_name(path)
    anim_ids = windows.table["boss_anim_id"].unique(maintain_order=True)
    charts = [chart for anim_id in anim_ids for chart in strike_charts(windows, anim_id)]
    text = (
        "Press within the window. Times below 0 are in the move before. "
        f"{CURVE_MEANINGS.get(windows.method, '')}"
    )
    with output_file(path, CHART_COMMAND, force=force) as scratch:
        write_page(scratch, "Dodge windows", [Section("By strike", [text], charts=charts)])
