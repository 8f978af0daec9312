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

from ranni_datasets.errors import RanniError, import_extra
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note, progress
from ranni_datasets.util.files import sole_writer
from ranni_datasets.util.settings import describe_unused, refuse_unused
from ranni_models.artifacts.checkpoint import save_tree
from ranni_models.runtime import prepare_jax
from ranni_rl.key_needs import Training, unused_in_training
from ranni_rl.ppo.learner import Ppo, TrainState
from ranni_rl.runs.cluster import from_leader, gathered, require_agreement
from ranni_rl.runs.config import PpoConfig, TrainConfig, with_settings
from ranni_rl.runs.folder import LOCK, check_free, discard_damaged_weights, starting
from ranni_rl.runs.metrics import metrics_log
from ranni_rl.runs.random_check import RANDOM_CHECK
from ranni_rl.runs.registry import Connection, task_of
from ranni_rl.runs.report import write_report
from ranni_rl.runs.run import CARD, CHECKPOINT, INITIAL, POLICY, Run, RunCard
from ranni_rl.tasks.boss.preparation import prepare_run
from ranni_rl.tasks.boss.upstream import from_upstream, is_upstream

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
    force: bool = False,
    workspace: Workspace = None,
) -> Run:
    """Fit a twin to the dataset and train a policy in it, in the folder `out`.

    If `out` holds a run already, it is resumed, and `dataset` and `config` may be left out.
    `force` removes that run's files and starts afresh. `config` may be one of upstream's.
    With a `host`, or a `ranni_ingest.Setup`, it learns in the live game, and stores the steps in
    the dataset `record`.
    """
    prepare_jax()
    if jax.process_index() > 0:  # Only rank 0 keeps the run.
        out, track = tempfile.mkdtemp(prefix="ranni-rank-"), False
        atexit.register(shutil.rmtree, out, ignore_errors=True)
    if track:
        import_extra("wandb", "track")
    connection = Connection(host, record, setup, workspace)
    run, connection = _open(Path(out), dataset, config or {}, connection, force)
    require_agreement(hashlib.sha256(run.card.model_dump_json().encode()).digest())
    with sole_writer(run.folder / LOCK, "rl train"):
        discard_damaged_weights(run.folder)
        if from_leader(np.bool_(run.finished)):
            note(f"{out} has already finished training.")
        else:
            (run.folder / RANDOM_CHECK).unlink(missing_ok=True)
            _learn(run, connection, track)
            write_report(run)
        if jax.process_index() == 0:
            _check_against_random(run)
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


def _open(
    out: Path,
    dataset: str | Revision | None,
    config: TrainConfig | Mapping[str, Any],
    connection: Connection,
    force: bool,
) -> tuple[Run, Connection]:
    """The run to resume, or a new one."""
    live = bool(connection.host or connection.setup)
    settings = config.model_dump() if isinstance(config, TrainConfig) else dict(config)
    settings = from_upstream(settings, {}, live) if is_upstream(settings) else settings
    settings |= {"live": True} if live else {}
    stored = Run.open(out) if (out / CARD).exists() and not force else None
    asked = with_settings(stored.card.config, settings) if stored else _new_config(settings)
    if asked.task == "udp" and isinstance(dataset, str):  # It reads none, but may fill one.
        if connection.record not in (None, dataset):
            raise RanniError("In the udp task, --dataset is --record. Give only one of them.")
        dataset, connection = None, connection._replace(record=dataset)
    if connection.record and not (asked.live or asked.task == "udp"):
        raise RanniError("--record stores live steps, so it needs --host.")
    if stored:
        return _resumable(stored, dataset, asked, connection.workspace), connection
    unused = unused_in_training(Training(asked, dataset is not None, bool(connection.record)))
    unused = {key: need for key, need in unused.items() if key.split(".")[0] in settings}
    if unused and _is_a_runs_own(config):
        note(f"In that run's config, {describe_unused(unused)}.")
    else:
        refuse_unused(unused)
    return _create(out, dataset, asked, connection.workspace, force), connection


def _new_config(settings: dict[str, Any]) -> TrainConfig:
    if isinstance(init := settings.get("init"), str):  # Its task and network carry over.
        settings = Run.open(init).card.config.model_dump(include=_INHERITED) | settings
    return TrainConfig.parse(settings, "The config")


def _is_a_runs_own(config: object) -> bool:
    """A stored config spells out every key, even one that its user set to no effect."""
    return isinstance(config, TrainConfig) and config.model_fields_set >= {*PpoConfig.model_fields}


def _create(
    out: Path,
    dataset: str | Revision | None,
    config: TrainConfig,
    workspace: Workspace,
    force: bool,
) -> Run:
    check_free(out, config, force)
    if config.has_twin:
        card, store = prepare_run(out, dataset, config, workspace)
    elif dataset is None:
        card, store = RunCard(provenance=None, config=config), lambda: None
    else:
        raise RanniError(f"The {config.task} task reads no dataset. Leave out --dataset.")
    with starting(out, config, force):
        store()
        card.save(out / CARD)
    return Run(out, card)


def _resumable(
    run: Run, dataset: str | Revision | None, asked: TrainConfig, workspace: Workspace
) -> Run:
    stored = run.card.config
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
            f"resume that run with `rl train --out {run.folder}`, or pass --force to replace it."
        )
    return run


def _learn(run: Run, connection: Connection, track: bool) -> None:
    config, checkpoint, task = run.card.config, run.folder / CHECKPOINT, task_of(run)
    with task.open_ppo(run, connection) as ppo, closing(ppo):
        whole = gathered(_begin(run, ppo))
        whole = from_leader(run.load_own(whole, CHECKPOINT) if checkpoint.exists() else whole)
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


def _begin(run: Run, ppo: Ppo) -> TrainState:
    learner = ppo.start()
    if run.card.config.init is None:
        return learner
    return ppo.start(run.load_own(ppo.weights(learner), INITIAL))


def _check_against_random(run: Run) -> None:
    check = run.random_check
    if check is None and (check := task_of(run).check_against_random(run)):
        check.save(run.folder / RANDOM_CHECK)
    for warning in check.warnings if check else ():
        note(warning)
