"""The whole pipeline on simulated recordings, for those with no game and no data."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from ranni_datasets.catalog import CATALOG_NAME, create_workspace
from ranni_datasets.edits import filter_episodes
from ranni_datasets.game.profile import USUAL_DODGE_PROB
from ranni_datasets.outputs import occupied, refusal, require_writable_folder
from ranni_datasets.revision import open_dataset
from ranni_datasets.selection import all_episodes
from ranni_datasets.storage.store import Store
from ranni_datasets.ui.console import note
from ranni_datasets.writer import add_episodes
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.twin.record import simulated_episodes
from ranni_models.twin.tables import SHIPPED_TWIN, Twin
from ranni_rl.runs.train import train
from ranni_rl.tasks.dodge.evaluate import evaluate
from ranni_rl.tasks.dodge.verdict import Verdict

DATASET = "margit-simulated"
RUN = "demo"
EPISODES = 180


def run_demo(
    out: Path | str, *, seed: int = 0, config: Mapping[str, Any] | None = None, force: bool = False
) -> Verdict:
    """Record random play in the shipped twin, then train and judge, in a workspace at `out`.

    With `force`, an earlier demo's run is set aside, and its episodes stay in the history.
    """
    out = Path(out)
    require_writable_folder(out)
    earlier = _episode_ids(out)
    other_files = [x for x in out.glob("[!.]*") if x.name != CATALOG_NAME]
    if other_files and not earlier and not force:
        raise occupied(out)
    note(f"Recording {EPISODES} SIMULATED episodes of random play from the shipped twin of Margit.")
    random = scripted(dodge_prob=USUAL_DODGE_PROB)
    episodes = list(simulated_episodes(Twin.load(SHIPPED_TWIN), random, EPISODES, seed))
    ids = {episode.summary["episode_id"] for episode in episodes}
    if earlier - ids and not force:
        raise refusal(out, "holds a demo of other episodes, as another seed gives")
    create_workspace(out)
    revision = add_episodes(DATASET, episodes, message="Simulate random play", workspace=out)
    if earlier - ids:
        revision = filter_episodes(revision, f"episode_id in {tuple(sorted(ids))}", workspace=out)
    if force and (out / RUN).exists():
        aside = next(x for n in count(1) if not (x := out / f"{RUN}-{n}").exists())
        note(f"The earlier run is now in {(out / RUN).rename(aside)}.")
    return evaluate(train(revision, out / RUN, config), world_model=False, seed=seed, workspace=out)


def _episode_ids(out: Path) -> set[str]:
    if not (out / CATALOG_NAME).exists() or not Store(out).refs(DATASET).latest:
        return set()
    return set(all_episodes(open_dataset(f"{DATASET}@latest", out)).ids)
