"""From a dataset to a trained policy, resumably."""

import atexit
import hashlib
import math
import shutil
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
from safetensors import safe_open

from ranni_datasets.errors import DamagedDataError, RanniError, import_extra
from ranni_datasets.revision import open_dataset
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note, progress
from ranni_datasets.util.files import sole_writer
from ranni_datasets.util.settings import (
    changed_keys,
    describe_changes,
    describe_unused,
    refuse_unused,
)
from ranni_models.artifacts.checkpoint import save_tree
from ranni_models.runtime import prepare_jax
from ranni_rl.ppo.config import NetworkConfig, PpoConfig
from ranni_rl.ppo.learner import Ppo, TrainState
from ranni_rl.runs.cluster import from_leader, gathered, require_agreement
from ranni_rl.runs.config import TrainConfig
from ranni_rl.runs.files import CARD, CHECKPOINT, INITIAL, POLICY, RANDOM_CHECK
from ranni_rl.runs.folder import LOCK, check_free, set_aside_damaged, starting
from ranni_rl.runs.metrics import Tracking, metrics_log
from ranni_rl.runs.own_code import name_of
from ranni_rl.runs.registry import task_class
from ranni_rl.runs.report import write_report
from ranni_rl.runs.reuse import open_learner, reusing
from ranni_rl.runs.run import Connection, Dataset, Run
from ranni_rl.runs.upstream import from_upstream, is_upstream

_INHERITED = {"task", "character", "network", "extra_observations", *NetworkConfig.model_fields}
_INHERITED -= {"mixed_precision"}
_FORMAT_1_NAMES = {"params": "weights", "opt_state": "optimiser"}  # in a checkpoint


class DivergedError(RanniError):
    """The losses are no longer finite."""


def train(
    dataset: Dataset,
    out: Path | str,
    config: TrainConfig | Mapping[str, Any] | None = None,
    *,
    twin: Path | str | None = None,
    network: Any = None,
    reward: Callable | None = None,
    observations: Sequence[Callable] = (),
    host: str | None = None,
    record: str | None = None,
    setup: Any = None,
    track: bool | Tracking = False,
    force: bool = False,
    workspace: Workspace = None,
) -> Run:
    """Fit a twin to the dataset and train a policy in it, in the folder `out`.

    If `out` holds a run already, it is resumed, and `dataset` and `config` may be left out.
    `force` removes that run's files and starts afresh. `config` may be one of upstream's.
    With a `host`, or a `ranni_ingest.Setup`, it learns in the live game, and stores the steps in
    the dataset `record`.

    `twin` is a folder that takes the dataset's place. `network` is your own Flax module, `reward`
    your function of a `Transition`, and `observations` your functions of a `RawObservation`.
    """
    prepare_jax()
    if jax.process_index() > 0:  # Only rank 0 keeps the run.
        out, track = tempfile.mkdtemp(prefix="ranni-rank-"), False
        atexit.register(shutil.rmtree, out, ignore_errors=True)
    if track:
        import_extra("wandb", "track")
    connection = Connection(host, record, setup, workspace)
    own = {
        "twin": twin and str(twin),
        "network": network and name_of(network),
        "reward_function": reward and name_of(reward),
        "extra_observations": tuple(map(name_of, observations)),
    }
    own = {key: value for key, value in own.items() if value}
    run, connection = _open(Path(out), dataset, config or {}, own, connection, force)
    require_agreement(hashlib.sha256(run.card.model_dump_json().encode()).digest())
    with sole_writer(run.folder / LOCK, "rl train"):
        set_aside_damaged(run.folder)
        if was_finished := from_leader(np.bool_(run.finished)):
            note(f"{out} has already finished training.")
        else:
            (run.folder / RANDOM_CHECK).unlink(missing_ok=True)
            with ThreadPoolExecutor(1) as pool:
                if not run.config.in_real_time:
                    note("Compiling, which takes a few seconds.")
                    pool.submit(run.compile_check)
                _learn(run, connection, track)
            write_report(run)
        if jax.process_index() == 0:
            _check_against_random(run)
            if not was_finished:
                write_report(run)  # Again, now that it has that check to conclude from.
    return run


def train_seeds(
    dataset: Dataset,
    out: Path | str,
    seeds: Sequence[int],
    config: Mapping[str, Any] | None = None,
    **options: Any,
) -> list[Run]:
    """A run for each seed, in `out/seed-N`. Those that have finished are left as they are."""
    with reusing():
        return [
            train(dataset, Path(out) / f"seed-{seed}", {**(config or {}), "seed": seed}, **options)
            for seed in seeds
        ]


def _open(
    out: Path,
    dataset: Dataset,
    config: TrainConfig | Mapping[str, Any],
    own: dict[str, Any],
    connection: Connection,
    force: bool,
) -> tuple[Run, Connection]:
    """The run to resume, or a new one."""
    live = bool(connection.host or connection.setup)
    settings = config.model_dump() if isinstance(config, TrainConfig) else dict(config)
    settings = from_upstream(settings, {}, live) if is_upstream(settings) else settings
    settings |= own | ({"live": True} if live else {})
    stored = Run.open(out) if (out / CARD).exists() and not force else None
    if "task" in settings and not (stored and stored.config.task == settings["task"]):
        better = task_class(settings["task"]).task_for(dataset, settings, connection.workspace)
        settings["task"] = better or settings["task"]
    asked = stored.config.changed(settings) if stored else new_config(settings)
    dataset, connection = task_class(asked.task).connect(asked, dataset, connection)
    if stored:
        return _resumable(stored, dataset, asked, settings, connection.workspace), connection
    unused = asked.unused(has_dataset=dataset is not None, records=bool(connection.record))
    unused = {key: need for key, need in unused.items() if key.split(".")[0] in settings}
    if unused and _is_stored_config(config):
        note(f"In that run's config, {describe_unused(unused)}.")
    else:
        refuse_unused(unused)
    return _create(out, dataset, asked, connection.workspace, force), connection


def new_config(settings: dict[str, Any]) -> TrainConfig:
    if isinstance(init := settings.get("init"), str):  # Its task and network carry over.
        settings = Run.open(init).config.model_dump(include=_INHERITED) | settings
    return TrainConfig.parse(settings, "The config")


def _is_stored_config(config: object) -> bool:
    """A stored config spells out every key, even one that its user set to no effect."""
    return isinstance(config, TrainConfig) and config.model_fields_set >= {*PpoConfig.model_fields}


def _create(
    out: Path,
    dataset: Dataset,
    config: TrainConfig,
    workspace: Workspace,
    force: bool,
) -> Run:
    check_free(out, config, force)
    run, fill_folder = task_class(config.task).prepare(out, dataset, config, workspace)
    with starting(out, config, force):
        fill_folder()
        run.card.save(out / CARD)
    return run


def _resumable(
    run: Run, dataset: Dataset, asked: TrainConfig, given: Collection[str], workspace: Workspace
) -> Run:
    same_task = asked.task == run.config.task
    keys = changed_keys(dict(asked), dict(run.config)) if same_task else ["task"]
    changes = describe_changes(keys, run.config, asked) or run.changed_inputs(given)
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


def _learn(run: Run, connection: Connection, track: bool | Tracking) -> None:
    config, checkpoint = run.config, run.folder / CHECKPOINT
    with open_learner(run, connection) as learner, closing(learner):
        whole = from_leader(_restored(run, gathered(_initial_state(run, learner))))
        state, done = learner.shard(whole), int(whole.iteration[0])
        total = config.iterations * config.rollout_steps
        note(f"Resuming at step {done * config.rollout_steps:,}." if done else "Training.")
        with metrics_log(run, done, track) as log, progress("Training", total) as report:
            for iteration in range(done + 1, config.iterations + 1):
                state, metrics = learner.iterate(state)
                if not all(map(math.isfinite, metrics.values())):
                    raise DivergedError(
                        "Training diverged. Lower learning_rate, and use a new --out."
                    )
                timesteps = iteration * config.rollout_steps
                log({"timesteps": timesteps, **metrics})
                report(timesteps, run.describe(metrics))
                if iteration % config.save_freq == 0:
                    save_tree(gathered(state), checkpoint)
        save_tree(learner.params(state), run.folder / POLICY)
    checkpoint.unlink(missing_ok=True)


def _initial_state(run: Run, learner: Ppo) -> TrainState:
    state = learner.init()
    if getattr(run.config, "init", None) is None:
        return state
    return learner.init(run.load_own(learner.params(state), INITIAL))


def _restored(run: Run, state: TrainState) -> TrainState:
    if not (run.folder / CHECKPOINT).exists():
        return state
    with suppress(DamagedDataError):
        return run.load_own(state, CHECKPOINT)
    # Another version laid out its environments' states differently, so they start new episodes.
    with safe_open(run.folder / CHECKPOINT, "numpy") as file:
        old_names = _FORMAT_1_NAMES if "players/live" in set(file.keys()) else {}
    fields = {old_names.get(name, name): name for name in state._fields if name != "actors"}
    stored = run.load_own({old: getattr(state, new) for old, new in fields.items()}, CHECKPOINT)
    return state._replace(**{new: stored[old] for old, new in fields.items()})


def _check_against_random(run: Run) -> None:
    check = run.random_check
    if check is None and (check := run.check_against_random()):
        check.save(run.folder / RANDOM_CHECK)
    for warning in check.warnings if check else ():
        note(warning)
