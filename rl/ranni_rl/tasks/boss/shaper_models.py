"""The models that a run uses beside its twin. It keeps its own copy of each."""

from collections.abc import Callable
from pathlib import Path

from ranni_datasets.revision import Revision
from ranni_datasets.ui.console import note
from ranni_features.windows import dodge_windows
from ranni_features.windows_file import read_windows, write_windows
from ranni_models.artifacts.folder import CARD_NAME
from ranni_models.artifacts.provenance import Provenance
from ranni_models.observations.encoder import build_tables
from ranni_models.rudder.model import Rudder, train_rudder
from ranni_models.twin.fitting.train import training_episodes
from ranni_models.world.fit import train_world
from ranni_models.world.model import WorldModel
from ranni_rl.runs.config import TrainConfig
from ranni_rl.runs.run import Run
from ranni_rl.tasks.boss.shapers import DodgeView, RudderShaper, Shaper, WindowShaper, WorldShaper

WINDOWS, WORLD, RUDDER = "dodge_windows.json", "world", "rudder"
QUICK_WORLD = {"members": 2}


def named_models(config: TrainConfig, revision: Revision) -> dict[str, WorldModel | Rudder]:
    """Loaded before anything slow, so that a wrong name fails at once."""
    if config.dodge_window_model:
        read_windows(config.dodge_window_model, workspace=revision.store.workspace)
    kinds = ((WORLD, WorldModel, config.world_model), (RUDDER, Rudder, config.rudder_model))
    return {name: kind.load(folder) for name, kind, folder in kinds if folder}


def store_shaper_models(
    folder: Path, config: TrainConfig, revision: Revision, provenance: Provenance
) -> None:
    """Build, from the run's own training episodes, each model that is wanted and not named."""
    selection = {"test_fold": config.test_fold, **config.included}
    if config.uses("dodge_window"):
        windows = (
            read_windows(
                config.dodge_window_model, boss=provenance.boss, workspace=revision.store.workspace
            )
            if config.dodge_window_model
            else dodge_windows(training_episodes(revision, workspace=None, **selection))
        )
        write_windows(windows, folder / WINDOWS, force=True)
    if config.uses("world_model") and not config.world_model:
        _fit_world(folder, config, revision)
    if config.uses("rudder") and not config.rudder_model:
        note("Fitting RUDDER.")
        train_rudder(revision, seed=config.seed, **selection).save(folder / RUDDER)


def world_model_of(run: Run, revision: Callable[[], Revision]) -> WorldModel:
    if not (run.folder / WORLD / CARD_NAME).exists():
        _fit_world(run.folder, run.card.config, revision())
    return WorldModel.load(run.folder / WORLD)


def load_shapers(run: Run) -> list[Shaper]:
    config, vocabulary, shapers = run.card.config, build_tables(run.twin), []
    if config.uses("dodge_window"):
        windows = read_windows(run.folder / WINDOWS, boss=run.provenance.boss)
        shapers.append(WindowShaper(windows, vocabulary, run.twin.step_hz, config))
    if config.uses("world_model"):
        shapers.append(WorldShaper(WorldModel.load(run.folder / WORLD), vocabulary, config))
    if config.uses("rudder"):
        shapers.append(RudderShaper(Rudder.load(run.folder / RUDDER), vocabulary, config))
    return shapers if config.task == "dodge" else [DodgeView(shaper) for shaper in shapers]


def _fit_world(folder: Path, config: TrainConfig, revision: Revision) -> None:
    note("Fitting a world model.")
    train_world(
        revision,
        seed=config.seed,
        config=QUICK_WORLD,
        test_fold=config.test_fold,
        **config.included,
    ).save(folder / WORLD)
