"""A run's report: one HTML file that needs no network."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import polars as pl
from pydantic_core import to_jsonable_python

from ranni_datasets.ui.charts import Chart, Series
from ranni_datasets.ui.console import counted
from ranni_datasets.ui.page import Section, Table, write_page
from ranni_datasets.util.settings import changed_keys
from ranni_rl.runs.files import REPORT
from ranni_rl.runs.run import Run
from ranni_rl.runs.verdicts import NOT_JUDGED, keep_report, kept_sections

MAX_POINTS = 400
_CURVE_TERMS = {
    "hits_per_1000": "how often the hero was hit. It should fall.",
    "presses_per_1000": "how often the dodge key was pressed.",
    "reward_per_1000": "what training maximises. A scheduled change of a penalty moves it too.",
    "episodes_per_1000": "how often an episode ended. Fewer means longer episodes.",
    "entropy": "how random the policy's choices are. At 0 it always acts alike in one situation.",
}


def write_report(run: Run, sections: Sequence[Section] = ()) -> None:
    """`sections` say how the run was judged. The first holds the conclusion."""
    keep_report(path := run.folder / REPORT)
    write_page(
        path,
        f"Run {run.folder.resolve().name}",
        [*(sections or [_unjudged(run)]), *_learning(run), _settings(run), *kept_sections(path)],
    )


def _unjudged(run: Run) -> Section:
    if (check := run.random_check) is None:
        return Section("Conclusion", [NOT_JUDGED])
    lead = (
        f"In a quick check, this policy is {'better' if check.better else 'no better'} than "
        f"random play: {check.policy:.3g} against {check.random:.3g} {check.measure}."
    )
    cure = ["Train for longer, or check the rewards."] * (not check.better)
    return Section("Conclusion", [*cure, NOT_JUDGED], lead=lead)


def _learning(run: Run) -> list[Section]:
    if not (rows := run.metrics()):
        return []
    metrics = pl.DataFrame(rows, infer_schema_length=None)
    names = [*(name for name in metrics.columns if name.endswith("_per_1000")), "entropy"]
    names.sort(key=lambda name: name not in ("hits_per_1000", "reward_per_1000"))
    pooled = -(-len(rows) // MAX_POINTS)
    points = metrics.group_by(pl.int_range(pl.len()) // pooled, maintain_order=True).agg(
        pl.col("timesteps").last(), pl.col(names).mean()
    )
    titles = {x: x.replace("_per_1000", " per 1,000 steps").replace("_", " ") for x in names}
    charts = [
        Chart(
            [Series(title, points["timesteps"], points[name], colour="blue")],
            "training steps",
            title,
            title=title.partition(" per ")[0].capitalize(),
        )
        for name, title in titles.items()
    ]
    in_twin = run.card.provenance is not None and not run.config.live
    text = (
        f"Measured during training{', in the twin and not the game' * in_twin}. Training has its "
        "own episodes and tries actions at random, so a verdict may be higher or lower than these. "
        f"Each point covers {pooled * run.config.rollout_steps:,} steps."
    )
    terms = [(titles[name], _CURVE_TERMS[name]) for name in names if name in _CURVE_TERMS]
    return [Section("Learning curve", [text], charts=charts, terms=terms)]


def _settings(run: Run) -> Section:
    config, paragraphs = run.config, []
    if (provenance := run.card.provenance) is not None:
        kind = "simulated" if provenance.simulated else "real"
        episodes = counted(len(provenance.fitted_episodes), f"{kind} episode")
        source = provenance.reference
        paragraphs.append(f"Its twin, or simulator, is fitted to {episodes} of {source}.")
    fields, values = type(config).model_fields, config.model_dump(mode="json")
    presets = config.presets(dict(config))
    defaults = to_jsonable_python(config.model_construct().model_dump() | presets)
    hidden = {"task", *config.unused(fields)}
    changed = [key for key in changed_keys(values, defaults) if _group(key) not in hidden]
    but = " but for these" * bool(changed)
    paragraphs.append(f"It learned the {config.task} task, with the default settings{but}.")
    rows = [(key, _at(values, key), _at(defaults, key)) for key in changed]
    meanings = {key: fields[key].description for key in map(_group, changed)}
    return Section(
        "How it was trained",
        paragraphs,
        Table(("setting", "value", "default"), rows) if rows else None,
        terms=[(key, f"{text}.") for key, text in meanings.items() if text],
    )


def _group(key: str) -> str:
    return key.partition(".")[0]


def _at(settings: Any, key: str) -> Any:
    """The value of `key`, or of `group.key`."""
    return reduce(lambda group, name: group.get(name), key.split("."), settings)
