"""A run's report: one HTML file that needs no network."""

from collections.abc import Sequence

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ranni_datasets.ui.charts import BLUE, chart, panels
from ranni_datasets.ui.page import Section, Table, write_page
from ranni_rl.runs.files import REPORT
from ranni_rl.runs.run import Run
from ranni_rl.runs.verdicts import NOT_JUDGED, keep_report, kept_sections


def write_report(run: Run, sections: Sequence[Section] = ()) -> None:
    """`sections` say how the run was judged."""
    config, provenance = run.config, run.card.provenance
    notes = ["Rates while the policy still explores, so they are worse than the finished one's."]
    origin = []
    if provenance is not None:
        kind = "simulated" if provenance.simulated else "real"
        episodes = len(provenance.fitted_episodes)
        origin = [f"Its twin is of {episodes} {kind} episodes of {provenance.reference}."]
        notes += ["They are from the twin, not the game."] * (not config.live)
    metrics = run.metrics()
    learning = (
        [Section("Learning curve", notes, chart=chart(_learning_curve(metrics)))] if metrics else []
    )
    unused = config.unused(type(config).model_fields)
    in_effect = [(key, value) for key, value in config if key not in unused]
    settings = Section("How it was trained", origin, Table(("key", "value"), in_effect))
    judged = sections or [Section("Verdict", [NOT_JUDGED])]
    keep_report(path := run.folder / REPORT)
    write_page(
        path,
        f"Run {run.folder.resolve().name}",
        [*judged, *kept_sections(path), *learning, settings],
    )


def _learning_curve(rows: list[dict]) -> Figure:
    metrics = pl.DataFrame(rows)
    names = [*(name for name in metrics.columns if name.endswith("_per_1000")), "entropy"]
    figure, grid = panels(len(names), width_in=11, height_in=2.4, columns=3)
    for axes, name in zip(grid, names, strict=True):
        axes.plot(metrics["timesteps"], metrics[name], color=BLUE)
        title = name.replace("_per_1000", " per 1,000 steps").replace("_", " ")
        axes.set(title=title, xlabel="steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.locator_params(axis="x", nbins=5)
    return figure
