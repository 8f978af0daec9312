"""The models that a run uses beside its twin. It keeps its own copy of each."""

from collections.abc import Callable
from pathlib import Path

from ranni_datasets.revision import Revision
from ranni_datasets.ui.console import note
from ranni_features.windows import dodge_windows
from ranni_features.windows.file import read_windows, write_windows
from ranni_models.artifacts.folder import CARD_NAME
from ranni_models.artifacts.provenance import Provenance
from ranni_models.episodes import training_episodes
from ranni_models.rudder.model import Rudder, train_rudder
from ranni_models.world.fit import train_world
from ranni_models.world.model import WorldModel
from ranni_rl.ppo.shaper import Shaper
from ranni_rl.runs.files import RUDDER, WINDOWS, WORLD
from ranni_rl.tasks.boss.config import BossConfig
from ranni_rl.tasks.boss.run import BossRun
from ranni_rl.tasks.boss.shapers import RudderShaper, WindowShaper, WorldShaper

QUICK_WORLD = {"members": 2}


def named_models(config: BossConfig, revision: Revision) -> dict[str, WorldModel | Rudder]:
    """Loaded before anything slow, so that a wrong name fails at once."""
    if config.dodge_window_model:
        read_windows(config.dodge_window_model, workspace=revision.store.workspace)
    kinds = ((WORLD, WorldModel, config.world_model), (RUDDER, Rudder, config.rudder_model))
    return {name: kind.load(folder) for name, kind, folder in kinds if folder}


def store_shaper_models(
    folder: Path, config: BossConfig, revision: Revision, provenance: Provenance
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


def world_model_of(run: BossRun, revision: Callable[[], Revision]) -> WorldModel:
    if not (run.folder / WORLD / CARD_NAME).exists():
        _fit_world(run.folder, run.config, revision())
    return WorldModel.load(run.folder / WORLD)


def load_shapers(run: BossRun) -> list[Shaper]:
    config, shapers = run.config, []
    if config.uses("dodge_window"):
        windows = read_windows(run.folder / WINDOWS, boss=run.provenance.boss)
        shapers.append(WindowShaper(windows, run))
    if config.uses("world_model"):
        shapers.append(WorldShaper(WorldModel.load(run.folder / WORLD), run))
    if config.uses("rudder"):
        shapers.append(RudderShaper(Rudder.load(run.folder / RUDDER), run))
    return shapers


def _fit_world(folder: Path, config: BossConfig, revision: Revision) -> None:
    note("Fitting a world model.")
    train_world(
        revision,
        seed=config.seed,
        config=QUICK_WORLD,
        test_fold=config.test_fold,
        **config.included,
    ).save(folder / WORLD)
