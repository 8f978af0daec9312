"""A page with a chart of each attack's dodge windows."""

from pathlib import Path

from ranni_datasets.outputs import output_file
from ranni_datasets.ui.charts import BLUE, GREEN, GREY, RED, attack_panels, chart
from ranni_datasets.ui.page import Section, write_page
from ranni_features.windows.measure import CHART_COMMAND, Windows

_CURVES = {
    "random": "Blue is the chance of the hit after a press at that step, with a 95% band. Grey is "
    "that chance with no press.",
    "demos": "Blue is the share of the attack's runs that were dodged by a press at that step.",
}


def draw_windows(windows: Windows, path: Path | str, *, force: bool = False) -> None:
    figure, grid = attack_panels(windows.table["boss_anim_id"].unique(maintain_order=True))
    for anim_id, axes in grid.items():
        for row in windows.table.filter(boss_anim_id=anim_id).iter_rows(named=True):
            curve = windows.curves.filter(boss_anim_id=row["boss_anim_id"], strike=row["strike"])
            opens, closes = row["press_from_step"] - 0.5, row["press_to_step"] + 0.5
            axes.axvspan(opens, closes, color=GREEN, alpha=0.2, lw=0)
            axes.axvline(row["strike_mean_step"], color=RED)
            axes.plot(curve["step"], curve["value"], ".-", color=BLUE, lw=1)
            if row["hit_rate_undodged"] is not None:
                axes.fill_between(
                    curve["step"], curve["low"], curve["high"], color=BLUE, alpha=0.15, lw=0
                )
                axes.plot(curve["step"], [row["hit_rate_undodged"]] * len(curve), color=GREY, lw=1)
    text = (
        "Press in the green window; the strike lands at the red line. Steps below 0 are in the "
        f"move before. {_CURVES.get(windows.method, '')}"
    )
    with output_file(path, CHART_COMMAND, force=force) as scratch:
        write_page(scratch, "Dodge windows", [Section("By attack", [text], chart=chart(figure))])
