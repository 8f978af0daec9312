"""The moves that a twin's recordings say too little about, and what to record next."""

import math
import shlex
from pathlib import Path

import polars as pl

from ranni_datasets.game.profile import USUAL_EPISODE_STEPS, Profile
from ranni_datasets.ui.console import counted
from ranni_datasets.util.files import Document
from ranni_models.evaluation.off_policy import DodgeRates
from ranni_models.evaluation.own_play import MIN_OWN_PLAY_S
from ranni_models.evaluation.unknown_moves import UnknownMoves
from ranni_models.twin.tables import Twin

# Random play has a roll in progress at about half of an attack's swings, at any of seven ages.
# This many swings show each age about seven times.
ENOUGH_SWINGS = 100
MAX_NAMED = 3
OWN_PLAY_DATASET = "own-play"


class ThinMove(Document):
    boss_anim_id: int
    label: str
    recorded_swings: int
    swings_per_1000: float  # that the policy meets in the twin
    hits_per_1000: float  # likewise
    minutes_needed: float  # of more random play, to reach ENOUGH_SWINGS


def thin_moves(twin: Twin, played: pl.DataFrame, profile: Profile) -> tuple[ThinMove, ...]:
    """Attacks with under `ENOUGH_SWINGS` recorded. First come the scarcest, and the most met."""
    swings = twin.strikes.group_by("boss_anim_id").agg(pl.max("swings"))
    anim_id = pl.col("boss_anim_id")
    begins = (anim_id != anim_id.shift()) | (pl.col("step") == 0)
    met = (
        played.select(anim_id, "hit", begins=begins)
        .group_by(anim_id)
        .agg(pl.sum("begins", "hit") * 1000 / len(played))
    )
    minutes = float(twin.moves["rows"].sum()) / twin.step_hz / 60
    thin = (
        swings.filter(pl.col("swings") < ENOUGH_SWINGS)
        .join(met, on="boss_anim_id", how="left")
        .fill_null(0)
        .sort(
            pl.col("begins") * (ENOUGH_SWINGS - pl.col("swings")), anim_id, descending=[True, False]
        )
    )
    return tuple(
        ThinMove(
            boss_anim_id=row["boss_anim_id"],
            label=profile.move_label(row["boss_anim_id"]),
            recorded_swings=row["swings"],
            swings_per_1000=row["begins"],
            hits_per_1000=row["hit"],
            minutes_needed=minutes * (ENOUGH_SWINGS / max(row["swings"], 1) - 1),
        )
        for row in thin.iter_rows(named=True)
    )


def own_play_advice(estimate: DodgeRates, step_hz: float, run: Path | None) -> list[str]:
    """How much of its own play would halve the estimate's interval, if hits are Poisson's.

    A user's function has no `run` folder for a command to name.
    """
    if estimate.hits_interval is None:
        return []
    rate = max(estimate.hits_per_1000 or 0, 1)
    margin = (estimate.hits_interval[1] - (estimate.hits_per_1000 or 0)) / 2
    episodes = math.ceil(1000 * rate * (1.96 / margin) ** 2 / USUAL_EPISODE_STEPS)
    episodes = max(episodes, math.ceil(MIN_OWN_PLAY_S * step_hz / USUAL_EPISODE_STEPS))
    minutes = episodes * USUAL_EPISODE_STEPS / step_hz / 60
    folder, dataset = shlex.quote(str(run)), f"--dataset {OWN_PLAY_DATASET}"
    how = (
        f"rl play {folder} --episodes {episodes} {dataset}, then rl eval {folder} {dataset}"
        if run
        else f"give it {episodes} episodes of ranni_rl.play, and evaluate it on those"
    )
    return [f"About {minutes:,.0f} minutes of its own play would halve the interval: {how}"]


def moves_to_record(
    thin: tuple[ThinMove, ...], unknown: UnknownMoves | None, dataset: str
) -> list[str]:
    """Sentences of advice, the most urgent first."""
    advice = []
    if unknown and unknown.hits_share:
        labels = unknown.labels or tuple(map(str, unknown.boss_anim_ids))
        advice.append(
            f"The twin lacks {_listed(labels)}, where {100 * unknown.hits_share:.3g}% of the "
            "recorded hits fell. Train again on recordings that hold them."
        )
    if thin:
        first = thin[0]
        advice.append(
            f"{counted(len(thin), 'attack')} had under {ENOUGH_SWINGS} recorded swings. "
            f"{first.label} matters most, and had {first.recorded_swings}. About "
            f"{first.minutes_needed:,.0f} more minutes of random play would give it enough: "
            f"ingest record --policy random --dataset {dataset}"
        )
    return advice


def _listed(labels: tuple[str, ...]) -> str:
    others = len(labels) - MAX_NAMED
    return ", ".join(labels[:MAX_NAMED]) + f" and {others} more" * (others > 0)
