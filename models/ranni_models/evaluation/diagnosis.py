"""Why a policy still gets hit: which attacks land, and what the hero was doing at the time."""

import numpy as np
import polars as pl

from ranni_datasets.game.profile import Profile
from ranni_datasets.ui.console import counted, print_table, with_interval
from ranni_datasets.util.files import Document
from ranni_features.runs import FIRST_STAGGER
from ranni_models.evaluation.intervals import (
    Interval,
    WeightedCount,
    rate_interval,
    resampled_totals,
)
from ranni_models.evaluation.twin_rows import (
    ROLL_BEGINS,
    WAS_HIT,
    earlier,
    latest,
    of_cell,
    steps_into_strike,
    steps_since,
)
from ranni_models.twin.tables import Twin

EARLY_S = 1.3  # A roll that began longer ago was not meant for this strike.
CAUSES = {
    "early": "it rolled, and the roll's protection ended before the strike",
    "late": "it pressed, and the roll had not yet begun to protect",
    "recovering": "it could not roll in time, after a hit or a roll at an earlier strike",
    "never_pressed": "it was free to roll, and did not",
}
ATTACK_HEADER = ("attack", "hits per 1,000 (95%)", *(x.replace("_", " ") for x in CAUSES))
MAX_PRINTED_ATTACKS = 6


class AttackHits(Document):
    """Per 1,000 steps of all play. The four causes sum to the hits, where they are known."""

    boss_anim_id: int
    label: str  # with the move's name, if the profile has one
    hits_per_1000: float
    hits_interval: Interval | None
    early: float | None = None
    late: float | None = None
    recovering: float | None = None
    never_pressed: float | None = None


def hits_with_causes(twin: Twin, rows: pl.DataFrame) -> pl.DataFrame:
    """The `episode_id`, `step`, `boss_anim_id` and `cause` of each hit in some `twin_rows`."""
    start, end = (twin.constant(f"iframes_{x}_steps") for x in ("from", "until"))
    age, spent = pl.col("roll_age_steps"), pl.col("spent")
    just_rolled = age <= (start + end) / 2
    still_rolling = age <= twin.constant("roll_steps") + start
    rules = [  # The first that holds decides.
        (pl.col("stunned"), "recovering"),
        (just_rolled, "late"),
        (still_rolling & spent, "recovering"),
        (still_rolling, "early"),
        (pl.col("dodge") | pl.col("dodge").shift(), "late"),
        ((age <= EARLY_S * twin.step_hz) & ~spent, "early"),
    ]
    causes = (pl.when(holds).then(pl.lit(cause)) for holds, cause in rules)
    return (
        rows.with_columns(stunned=_stunned(twin, start), spent=_roll_spent(twin))
        .with_columns(cause=pl.coalesce(*causes, pl.lit("never_pressed")))
        .filter("hit", ~pl.col("flagged"))
        .select("episode_id", "step", "boss_anim_id", "cause")
    )


def _roll_spent(twin: Twin) -> pl.Expr:
    """Whether an earlier strike than this one has fallen since the last roll began."""
    share, step = pl.col("strike_share"), pl.col("step")
    likeliest = twin.moves.select((share == share.max()).over("boss_anim_id", "strike"))
    fell_on = latest(step, of_cell(likeliest.to_series()), -1)
    other_fell_on = latest(earlier(fell_on), steps_into_strike(twin).fill_null(0) == 0, -1)
    return other_fell_on > step - steps_since(ROLL_BEGINS)


def _stunned(twin: Twin, roll_start_steps: float) -> pl.Expr:
    """Whether the last hit's stagger left no time to roll. One that is about to show counts."""
    since_hit, state = steps_since(WAS_HIT) + 1, pl.col("hero_state")
    kind = latest(state - FIRST_STAGGER, state >= FIRST_STAGGER, None)
    lock_steps = pl.lit(twin.staggers["stagger_lock_steps"]).gather(kind)
    staggered = steps_since(state >= FIRST_STAGGER) < since_hit
    unshown = since_hit <= twin.constant("stagger_shows_steps") + 1
    return (unshown | (staggered & (since_hit <= lock_steps + roll_start_steps))).fill_null(False)


def hits_by_attack(
    hits: pl.DataFrame, episodes: pl.DataFrame, profile: Profile | None, seed: int
) -> tuple[AttackHits, ...]:
    """The worst first. `episodes` gives each `episode_id`'s `steps`. `hits` may lack `cause`."""
    if hits.is_empty():
        return ()
    ids, attack = np.unique(hits["boss_anim_id"].to_numpy(), return_inverse=True)
    episode = hits["episode_id"].replace_strict(episodes["episode_id"], range(len(episodes)))
    counts = np.zeros((len(episodes), len(ids)))
    np.add.at(counts, (episode.cast(int).to_numpy(), attack), 1)
    steps, *totals = resampled_totals(np.column_stack([episodes["steps"], counts]), seed).T
    per_hit, found = 1000 / steps[0], []
    for boss_anim_id, total in zip(ids.tolist(), totals, strict=True):
        own = hits.filter(pl.col("boss_anim_id") == boss_anim_id)
        events = WeightedCount.counted(total[0], per_hit)
        interval = rate_interval(1000 * (total / steps)[1:], events, len(episodes))
        found.append(
            AttackHits(
                boss_anim_id=boss_anim_id,
                label=profile.move_label(boss_anim_id) if profile else str(boss_anim_id),
                hits_per_1000=events.rate,
                hits_interval=interval if len(episodes) > 1 else None,
                **{x: per_hit * (own["cause"] == x).sum() for x in CAUSES if "cause" in own},
            )
        )
    return tuple(sorted(found, key=lambda x: -x.hits_per_1000))


def attack_rows(
    attacks: tuple[AttackHits, ...], most: int = MAX_PRINTED_ATTACKS
) -> list[tuple[str, ...]]:
    """Under `ATTACK_HEADER`: the worst attacks, the rest together, and the total.

    Where the causes are not known, their columns are left off.
    """
    causes = [x for x in CAUSES if all(getattr(one, x) is not None for one in attacks)]

    def row(label: str, some: tuple[AttackHits, ...]) -> tuple[str, ...]:
        hits = sum(x.hits_per_1000 for x in some)
        interval = some[0].hits_interval if len(some) == 1 else None
        shares = (sum(getattr(x, cause) for x in some) / hits for cause in causes)
        return label, with_interval(hits, interval, 2), *(f"{x:.0%}" for x in shares)

    rest = [row(counted(len(attacks) - most, "other"), attacks[most:])] if attacks[most:] else []
    return [*(row(x.label, (x,)) for x in attacks[:most]), *rest, row("all", attacks)]


def print_attacks(attacks: tuple[AttackHits, ...] | None, place: str) -> None:
    if attacks:
        rows = attack_rows(attacks)
        print_table(ATTACK_HEADER[: len(rows[0])], rows, f"What still hits it, in {place}:")
