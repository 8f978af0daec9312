"""From a dataset to a trained policy, resumably."""

import atexit
import hashlib
import math
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ranni_datasets.console import note, progress
from ranni_datasets.errors import RanniError, import_extra
from ranni_datasets.files import sole_writer
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.store import Workspace
from ranni_models.checkpoint import load_tree, save_tree
from ranni_models.runtime import prepare_jax
from ranni_rl.boss.preparation import prepare_run
from ranni_rl.cluster import from_leader, gathered, require_agreement
from ranni_rl.config import TrainConfig, with_settings
from ranni_rl.ppo import Learner, Ppo
from ranni_rl.report import write_report
from ranni_rl.run import CARD, CHECKPOINT, INITIAL, POLICY, Run, RunCard
from ranni_rl.tasks import Connection, task_of
from ranni_rl.tracking import metrics_log

_LOCK = ".lock"
_INHERITED = {"task", "character", "hidden_sizes", "activation", "shared_trunk", "initial_key_prob"}


def train(
    dataset: str | Revision | None,
    out: Path | str,
    config: TrainConfig | Mapping[str, Any] | None = None,
    *,
    host: str | None = None,
    record: str | None = None,
    setup: Any = None,
    track: bool = False,
    workspace: Workspace = None,
) -> Run:
    """Fit a twin to the dataset and train a policy in it, in the folder `out`.

    If `out` holds a run already, it is resumed, and `dataset` and `config` may be left out.
    With a `host`, or a `ranni_ingest.Setup`, it learns in the live game, and stores the steps in
    the dataset `record`.
    """
    prepare_jax()
    if jax.process_index() > 0:  # Only rank 0 keeps the run.
        out, track = tempfile.mkdtemp(prefix="ranni-rank-"), False
        atexit.register(shutil.rmtree, out, ignore_errors=True)
    if track:
        import_extra("wandb", "track")
    out = Path(out)
    settings = config.model_dump() if isinstance(config, TrainConfig) else dict(config or {})
    if host or setup:
        settings["live"] = True
    stored = Run.open(out) if (out / CARD).exists() else None
    if settings.get("task", stored and stored.card.config.task) == "udp" and isinstance(
        dataset, str
    ):
        dataset, record = None, record or dataset  # It learns from no dataset, but may fill one.
    if stored:
        run = _resumable(stored, dataset, settings, workspace)
    else:
        if isinstance(init := settings.get("init"), str):  # Its task and network carry over.
            settings = Run.open(init).card.config.model_dump(include=_INHERITED) | settings
        run = _create(out, dataset, TrainConfig.parse(settings, "The config"), workspace)
    if record and not (run.card.config.live or run.card.config.task == "udp"):
        raise RanniError("--record stores live steps, so it needs --host.")
    require_agreement(hashlib.sha256(run.card.model_dump_json().encode()).digest())
    with sole_writer(out / _LOCK, "rl train"):
        if from_leader(np.bool_(run.finished)):
            note(f"{out} has already finished training.")
        else:
            _learn(run, Connection(host, record, setup, workspace), track)
            write_report(run)
    return run


def train_seeds(
    dataset: str | Revision | None,
    out: Path | str,
    seeds: Sequence[int],
    config: Mapping[str, Any] | None = None,
    **options: Any,
) -> list[Run]:
    """A run for each seed, in `out/seed-N`. Those that have finished are left as they are."""
    return [
        train(dataset, Path(out) / f"seed-{seed}", {**(config or {}), "seed": seed}, **options)
        for seed in seeds
    ]


def _create(
    out: Path, dataset: str | Revision | None, config: TrainConfig, workspace: Workspace
) -> Run:
    if out.exists() and any(out.iterdir()) and not (out / _LOCK).exists():
        raise RanniError(f"{out} holds other files. Give --out a new or empty folder.")
    if config.has_twin:
        card, store = prepare_run(out, dataset, config, workspace)
    elif dataset is None:
        card, store = RunCard(provenance=None, config=config), lambda: None
    else:
        raise RanniError(f"The {config.task} task reads no dataset. Leave out --dataset.")
    with sole_writer(out / _LOCK, "rl train"):
        if (out / CARD).exists():
            raise RanniError(f"Another `rl train` has just started in {out}. Choose another --out.")
        store()
        card.save(out / CARD)
    return Run(out, card)


def _resumable(
    run: Run, dataset: str | Revision | None, settings: Mapping[str, Any], workspace: Workspace
) -> Run:
    stored, asked = run.card.config, with_settings(run.card.config, settings)
    changes = [
        f"{key} {getattr(stored, key)}, not {value}"
        for key, value in asked
        if value != getattr(stored, key)
    ]
    if (
        dataset is not None
        and (revision := open_dataset(dataset, workspace)).id != run.provenance.revision
    ):
        changes.append(f"{run.provenance.reference}, not {revision}")
    if changes:
        raise RanniError(
            f"{run.folder} holds a run with {'; '.join(changes)}. Give --out a new folder, "
            f"or resume that run with `rl train --out {run.folder}`."
        )
    return run


def _learn(run: Run, connection: Connection, track: bool) -> None:
    config, checkpoint, task = run.card.config, run.folder / CHECKPOINT, task_of(run)
    with task.open_ppo(run, connection) as ppo, closing(ppo):
        whole = gathered(_begin(run, ppo))
        whole = from_leader(load_tree(whole, checkpoint) if checkpoint.exists() else whole)
        learner, done = ppo.spread(whole), int(whole.iteration[0])
        total = config.iterations * config.rollout_steps
        note(f"Resuming at step {done * config.rollout_steps:,}." if done else "Training.")
        with metrics_log(run, done, track) as log, progress("Training", total) as report:
            for iteration in range(done + 1, config.iterations + 1):
                learner, metrics = ppo.iterate(learner)
                if not all(map(math.isfinite, metrics.values())):
                    raise RanniError("Training diverged. Lower learning_rate, and use a new --out.")
                timesteps = iteration * config.rollout_steps
                log({"timesteps": timesteps, **metrics})
                report(timesteps, task.describe(metrics))
                if iteration % config.save_freq == 0:
                    save_tree(gathered(learner), checkpoint)
        save_tree(ppo.weights(learner), run.folder / POLICY)
    checkpoint.unlink(missing_ok=True)


def _begin(run: Run, ppo: Ppo) -> Learner:
    learner = ppo.start()
    if run.card.config.init is None:
        return learner
    return ppo.start(load_tree(ppo.weights(learner), run.folder / INITIAL))
