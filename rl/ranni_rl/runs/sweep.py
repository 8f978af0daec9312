"""`rl sweep`: a run for each combination of some settings, and each seed."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import open_dataset
from ranni_datasets.ui.console import counted, note, print_table, say, with_interval
from ranni_datasets.util.files import Document
from ranni_datasets.util.settings import overlaid, refuse_unused
from ranni_rl.runs.metrics import Tracking
from ranni_rl.runs.reuse import reusing
from ranni_rl.runs.run import Dataset, Run
from ranni_rl.runs.train import DivergedError, new_config, train

MAX_RUNS = 10_000


class Setting(Document):
    values: dict[str, Any]
    runs: tuple[Path, ...]
    diverged: tuple[Path, ...]
    score: float | None  # the mean over the seeds that finished
    score_interval: tuple[float, float] | None  # 95%, by their spread


class Sweep(Document):
    measure: str | None
    settings: tuple[Setting, ...]

    def print(self) -> None:
        header = [*self.settings[0].values, "seeds", "diverged", "score (95% over seeds)"]
        rows = [
            [
                *map(json.dumps, x.values.values()),
                *(len(x.runs), len(x.diverged), with_interval(x.score, x.score_interval, 2)),
            ]
            for x in self.settings
        ]
        print_table(header, rows)
        if self.measure:
            say(f"\nScore: {self.measure}. Choose by it, and then run `rl compare`.")


def sweep(
    dataset: Dataset,
    out: Path | str,
    over: Mapping[str, Sequence[Any]],
    config: Mapping[str, Any] | None = None,
    *,
    seeds: int = 1,
    track: bool | Tracking = False,
    **options: Any,
) -> Sweep:
    """Train every combination of `over` with `seeds` seeds, in `out/KEY=VALUE/seed-N`.

    The twin is fitted once, and runs that differ only in seeds, PPO's coefficients or the rewards'
    weights share one compiled program. Finished runs are kept. `options` are those of `train`.
    """
    base = dict(config or {}) | ({"twin": str(twin)} if (twin := options.get("twin")) else {})
    grid = _grid(over, base, seeds, has_dataset=dataset is not None)
    if isinstance(dataset, str) and not any(
        new_config(base | x).in_real_time for x in grid.values()
    ):
        dataset = open_dataset(dataset, options.get("workspace"))  # It may grow meanwhile.
    if track:
        track = track if isinstance(track, Tracking) else Tracking()
        track = track._replace(group=track.group or Path(out).resolve().name)
    settings, measure, started = [], None, 0
    with reusing(over):
        for name, values in grid.items():
            runs, diverged, own = list[Run](), list[Path](), overlaid(base, values)
            first = new_config(own).seed
            for seed in range(first, first + seeds):
                folder, started = Path(out, name, f"seed-{seed}"), started + 1
                note(f"Run {started} of {len(grid) * seeds}: {folder}")
                try:
                    runs += [train(dataset, folder, own | {"seed": seed}, track=track, **options)]
                except DivergedError:
                    note(f"{folder} diverged.")
                    diverged += [folder]
            checks = [check for run in runs if (check := run.random_check)]
            measure = checks[0].measure if checks else measure
            settings += [_setting(values, runs, diverged, [check.policy for check in checks])]
    return Sweep(measure=measure, settings=tuple(settings))


def _grid(
    over: Mapping[str, Sequence[Any]], base: dict[str, Any], seeds: int, has_dataset: bool
) -> dict[str, dict[str, Any]]:
    """Each combination by its folder's name. All are checked before any is trained."""
    for key, values in over.items():
        if key in ("seed", "task"):
            cure = "Use --seeds" if key == "seed" else "Their scores differ, so sweep each apart"
            raise RanniError(f"A sweep does not go over {key}s. {cure}.")
        if isinstance(values, str) or not len(values):
            raise RanniError(f"Give {key} a list of values to sweep over.")
    count = int(np.prod([len(values) for values in over.values()], dtype=float))
    if not 1 <= count * seeds <= MAX_RUNS:
        raise RanniError(f"That is {counted(count * seeds, 'run')}. Ask for 1 to {MAX_RUNS:,}.")
    grid = {}
    for combination in product(*over.values()):
        values = dict(zip(over, combination, strict=True))
        config = new_config(overlaid(base, values))
        refuse_unused(config.unused(over, has_dataset=has_dataset))
        name = ",".join(f"{key}={_in_a_name(value)}" for key, value in values.items())
        if name in grid:
            raise RanniError(f"{name} comes up twice. List each value once.")
        grid[name] = values
    return grid


def _in_a_name(value: Any) -> str:
    return re.sub(r"[^\w.+-]+", "_", json.dumps(value, default=str)).strip("_") or "none"


def _setting(values: dict, runs: list[Run], diverged: list[Path], scores: list[float]) -> Setting:
    mean, interval = float(np.mean(scores)) if scores else None, None
    if mean is not None and len(scores) > 1:
        half = stdtrit(len(scores) - 1, 0.975) * np.std(scores, ddof=1) / np.sqrt(len(scores))
        interval = mean - half, mean + half
    folders = tuple(run.folder for run in runs)
    return Setting(
        values=values, runs=folders, diverged=tuple(diverged), score=mean, score_interval=interval
    )
