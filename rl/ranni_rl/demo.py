"""The whole pipeline on simulated recordings, for those with no game and no data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ranni_datasets.catalog import create_workspace
from ranni_datasets.console import note
from ranni_datasets.profile import USUAL_DODGE_PROB
from ranni_datasets.writer import add_episodes
from ranni_models.scripts import scripted
from ranni_models.twin.record import simulated_episodes
from ranni_models.twin.tables import SHIPPED_TWIN, Twin
from ranni_rl.evaluation import evaluate
from ranni_rl.training import train
from ranni_rl.verdict import Verdict

DATASET = "margit-simulated"
RUN = "demo"
EPISODES = 180


def run_demo(out: Path | str, *, seed: int = 0, config: Mapping[str, Any] | None = None) -> Verdict:
    """Record random play in the shipped twin, then train and judge, in a workspace at `out`."""
    out = Path(out)
    create_workspace(out)
    note(f"Recording {EPISODES} SIMULATED episodes of random play from the shipped twin of Margit.")
    random = scripted(dodge_prob=USUAL_DODGE_PROB)
    episodes = simulated_episodes(Twin.load(SHIPPED_TWIN), random, EPISODES, seed)
    revision = add_episodes(DATASET, episodes, message="Simulate random play", workspace=out)
    return evaluate(train(revision, out / RUN, config), world_model=False, seed=seed, workspace=out)
