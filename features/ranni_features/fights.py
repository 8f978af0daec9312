"""A dataset's clean episodes as labelled rows: what every feature starts from."""

from dataclasses import dataclass

import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.profile import Profile, load_profile
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import Selection, clean_episodes
from ranni_datasets.store import Workspace
from ranni_features.runs import FIGHT_COLUMNS, label_fight

IS_RANDOM = pl.col("dodge_prob").is_between(0, 1, closed="none").fill_null(False)


@dataclass(frozen=True)
class Fights:
    rows: pl.DataFrame  # from `label_fight`
    profile: Profile
    step_hz: float


def load_fights(source: str | Revision | Selection, workspace: Workspace = None) -> Fights:
    chosen = (
        source if isinstance(source, Selection) else clean_episodes(open_dataset(source, workspace))
    )
    chosen = chosen.where(pl.col("hits").is_not_null())
    if not chosen.episodes.is_empty():
        profile = load_profile(chosen.boss, chosen.revision.store.workspace)
        rows = label_fight(
            chosen.steps(FIGHT_COLUMNS), profile.hero, needed=("boss_anim_id", "damage_taken")
        )
        if not rows.is_empty():
            return Fights(rows, profile, chosen.step_hz)
    raise RanniError(
        f"{chosen.revision} has no clean episode of that kind with the boss's animations and the "
        "hero's damage. `datasets show` says what it holds."
    )
