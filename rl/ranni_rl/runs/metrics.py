"""Where metrics go: always to the run's own file, and on request to Weights & Biases."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from ranni_datasets.errors import RanniError, import_extra
from ranni_datasets.util.files import Document, json_line, write_bytes
from ranni_rl.runs.files import METRICS, WANDB
from ranni_rl.runs.run import Assessment, Run, RunLike
from ranni_rl.runs.scores import scores_in

Metrics = dict[str, Any]


class Tracking(NamedTuple):
    """Where a run goes in Weights & Biases. Its own environment variables fill in the rest."""

    project: str | None = None
    entity: str | None = None
    group: str | None = None


class _Entry(Document):
    id: str
    project: str | None
    entity: str | None
    group: str | None


@contextmanager
def metrics_log(
    run: Run, iterations_done: int, track: bool | Tracking
) -> Iterator[Callable[[Metrics], None]]:
    """Yield a function that logs one rollout. Entries past the checkpoint are dropped first."""
    steps_done = iterations_done * run.config.rollout_steps
    kept = [metrics for metrics in run.metrics() if metrics["timesteps"] <= steps_done]
    write_bytes(run.folder / METRICS, b"".join(map(json_line, kept)))
    with ExitStack() as stack:
        file = stack.enter_context((run.folder / METRICS).open("ab", buffering=0))
        tracking = track if isinstance(track, Tracking) else Tracking()
        tracker = stack.enter_context(_start_wandb(run, tracking)) if track else None

        def mirror(metrics: Metrics) -> None:
            if tracker is not None:
                tracker.log(metrics, step=metrics["timesteps"])

        def log(metrics: Metrics) -> None:
            file.write(json_line(metrics))
            mirror(metrics)

        for metrics in kept:
            mirror(metrics)
        yield log


def track_verdict(run: RunLike, verdict: Assessment, tracking: Tracking | None = None) -> None:
    """Put a verdict in the summary of the run's entry in Weights & Biases, or of a new entry."""
    run, tracking = Run.open(run), tracking or Tracking()
    path = run.folder / WANDB
    earlier = _Entry.load(path) if path.exists() and not any(tracking) else None
    with _start_wandb(run, tracking, earlier) as tracker:
        for metrics in () if earlier else run.metrics():
            tracker.log(metrics, step=metrics["timesteps"])
        for keys, (value, interval) in scores_in(verdict.model_dump(), "verdict"):
            name, (low, high) = "/".join(keys), interval or (None, None)
            tracker.summary.update({name: value, f"{name}_low": low, f"{name}_high": high})


def _start_wandb(run: Run, tracking: Tracking, earlier: _Entry | None = None) -> Any:
    wandb = import_extra("wandb", "track")
    dataset = run.card.provenance and run.card.provenance.reference
    place = tracking._replace(project=tracking.project or os.environ.get("WANDB_PROJECT", "ranni"))
    which: Any = earlier.model_dump() | {"resume": "allow"} if earlier else place._asdict()
    folder = run.folder.resolve()
    try:
        tracker = wandb.init(
            name=f"{folder.parent.name}/{folder.name}" if "seed-" in folder.name else folder.name,
            dir=folder,
            config={**run.config.model_dump(), "dataset": dataset},
            **which,
        )
    except wandb.Error as error:
        raise RanniError(
            f"Weights & Biases did not start: {error} Set WANDB_MODE=offline to track locally."
        ) from error
    if run.holds_its_policy:
        names = {name: getattr(tracker, name) or None for name in Tracking._fields}
        _Entry(id=tracker.id, **names).save(run.folder / WANDB)
    return tracker
