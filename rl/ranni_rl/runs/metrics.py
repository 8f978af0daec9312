"""Where metrics go: always to the run's own file, and on request to Weights & Biases."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ranni_datasets.errors import RanniError, import_extra
from ranni_datasets.util.files import json_line, write_bytes
from ranni_rl.runs.files import METRICS
from ranni_rl.runs.run import Run

Metrics = dict[str, Any]


@contextmanager
def metrics_log(run: Run, iterations_done: int, track: bool) -> Iterator[Callable[[Metrics], None]]:
    """Yield a function that logs one rollout. Entries past the checkpoint are dropped first."""
    steps_done = iterations_done * run.config.rollout_steps
    kept = [metrics for metrics in run.metrics() if metrics["timesteps"] <= steps_done]
    write_bytes(run.folder / METRICS, b"".join(map(json_line, kept)))
    with ExitStack() as stack:
        file = stack.enter_context((run.folder / METRICS).open("ab", buffering=0))
        tracker = stack.enter_context(_start_wandb(run)) if track else None

        def mirror(metrics: Metrics) -> None:
            if tracker is not None:
                tracker.log(metrics, step=metrics["timesteps"])

        def log(metrics: Metrics) -> None:
            file.write(json_line(metrics))
            mirror(metrics)

        for metrics in kept:
            mirror(metrics)
        yield log


def _start_wandb(run: Run) -> Any:
    wandb = import_extra("wandb", "track")
    dataset = run.card.provenance and run.card.provenance.reference
    try:
        return wandb.init(
            project="ranni",
            name=run.folder.name,
            dir=run.folder,
            config={**run.config.model_dump(), "dataset": dataset},
        )
    except wandb.Error as error:
        raise RanniError(
            f"Weights & Biases did not start: {error} Set WANDB_MODE=offline to track locally."
        ) from error
