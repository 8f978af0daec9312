"""What a run against a boss starts from: a twin, models for its shapers, and perhaps params."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import open_dataset
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note
from ranni_models.artifacts.checkpoint import save_tree
from ranni_models.artifacts.provenance import Provenance
from ranni_models.episodes import training_episodes
from ranni_rl.runs.files import INITIAL, TWIN
from ranni_rl.runs.run import Dataset
from ranni_rl.tasks.boss.config import SHAPERS, BossConfig
from ranni_rl.tasks.boss.own_checks import try_own_code
from ranni_rl.tasks.boss.run import BossRun, new_card
from ranni_rl.tasks.boss.warm_start import initial_params


def prepare_run[Task: BossRun](
    task: type[Task], out: Path, dataset: Dataset, config: BossConfig, workspace: Workspace
) -> tuple[Task, Callable[[], None]]:
    origin = BossRun.open(config.init) if config.init else None
    if origin and origin.config.task != config.task:
        raise RanniError(f"{config.init} plays the {origin.config.task} task, not {config.task}.")
    if config.twin and dataset is not None:
        raise RanniError("--twin takes the place of a twin fitted to --dataset. Leave one out.")
    revision = None if dataset is None else open_dataset(dataset, workspace)
    if revision is None and not (origin or config.live or config.twin):
        raise RanniError(
            f"{out} holds no run to resume. Name the recordings with --dataset, or a --twin."
        )
    if (shaped := any(map(config.uses, SHAPERS))) and revision is None:
        raise RanniError("Shapers are fitted to recordings. Name them with --dataset.")
    named = {}
    if revision and shaped:
        from ranni_rl.tasks.boss.shaper_models import named_models  # It is slow to import.

        named = named_models(config, revision)
    if revision:
        note(f"Fitting a twin to {revision}.")
        twin = task.fit_twin(revision, config)
    else:  # Live play needs a twin only for its list of moves and their timing.
        twin = origin.twin if origin and not config.twin else task.load_twin(config.twin)
    provenance = twin.card.provenance
    others = [model.card.provenance for model in named.values()]
    others += [origin.provenance] if origin else []
    if revision and shaped:  # Shapers read every training episode, and a twin only a sample.
        every = training_episodes(revision, config.test_fold, None, **config.included)
        others.append(Provenance.of(every, config.test_fold))
    for other in others:
        provenance = provenance.including(other)
    run = task(out, new_card(config, provenance, workspace))
    if config.own_code:
        try_own_code(replace(run, given_twin=twin))

    def fill_folder() -> None:
        twin.save(out / TWIN)
        for name, model in named.items():
            model.save(out / name)
        if revision and shaped:
            from ranni_rl.tasks.boss.shaper_models import store_shaper_models

            store_shaper_models(out, config, revision, provenance)
        if origin:
            save_tree(initial_params(run, origin), out / INITIAL)

    return run, fill_folder
