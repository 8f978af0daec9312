"""Choosing the episodes that a fit or an evaluation may use."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from ranni_datasets.episodes.episode import STEP_HZ_TOLERANCE
from ranni_datasets.episodes.unlogged_keys import misses_dodges
from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import load_profile
from ranni_datasets.revision import Revision
from ranni_datasets.schema import SIMULATED
from ranni_datasets.splits import fold_of, validation_ids
from ranni_datasets.ui.console import tracked

BATCH_STEPS = 2**19
BLOCKS_IN_A_PART = 16
IS_RANDOM = pl.col("dodge_prob").is_between(0, 1, closed="none").fill_null(False)
_STEPS_SO_FAR = pl.col("steps").cast(pl.Int64).cum_sum()


@dataclass(frozen=True)
class Selection:
    revision: Revision
    episodes: pl.DataFrame

    @property
    def ids(self) -> list[str]:
        return sorted(self.episodes["episode_id"])

    @property
    def simulated(self) -> bool:
        return bool((self.episodes["source"] == SIMULATED).any())

    @property
    def boss(self) -> str:
        bosses = sorted(self.episodes["boss"].unique())
        if len(bosses) > 1:
            raise RanniError(
                f"{self.revision} mixes bosses ({', '.join(bosses)}). "
                "Keep one of them with `datasets filter`."
            )
        return bosses[0]

    @property
    def step_hz(self) -> float:
        """The one step rate. Timings are counted in steps, so rates cannot be mixed."""
        rates = self.episodes["step_hz"].sort()
        typical = rates[len(rates) // 2]
        if max(rates[-1] / typical, typical / rates[0]) > 1 + STEP_HZ_TOLERANCE:
            raise RanniError(
                f"{self.revision} mixes step rates, from {rates[0]:g} to {rates[-1]:g} a second. "
                "Keep one of them with `datasets filter`."
            )
        return typical

    def require_step_hz(self, fitted_hz: float) -> None:
        if abs(self.step_hz / fitted_hz - 1) > STEP_HZ_TOLERANCE:
            raise RanniError(
                f"{self.revision} runs at {self.step_hz:g} steps a second, but the model was "
                f"fitted at {fitted_hz:g}. Use recordings made at the model's rate."
            )

    def where(self, condition: pl.Expr) -> Self:
        return replace(self, episodes=self.episodes.filter(condition))

    def preferring(self, condition: pl.Expr) -> Self:
        """The episodes that meet the condition, unless there are none."""
        preferred = self.where(condition)
        return self if preferred.episodes.is_empty() else preferred

    def only(self, episode_ids: Collection[str]) -> Self:
        return self.where(pl.col("episode_id").is_in(list(episode_ids)))

    def without(self, episode_ids: Collection[str]) -> Self:
        return self.where(~pl.col("episode_id").is_in(list(episode_ids)))

    def with_video(self) -> Self:
        """A pulled dataset may name clips that were kept off the Hub."""
        withheld = pl.Series([*self.revision.withheld_videos], dtype=pl.String).implode()
        return self.where(pl.col("video").is_not_null() & ~pl.col("video").is_in(withheld))

    def sample(self, max_steps: int) -> Self:
        """A random subset of about `max_steps` rows: the first episodes by id, which is a hash."""
        by_id = self.episodes.sort("episode_id")
        before = _STEPS_SO_FAR - pl.col("steps")
        return self.without(by_id.filter(before >= max_steps)["episode_id"])

    def outside_fold(self, fold: int | None) -> Self:
        return self.without([id for id in self.ids if fold_of(id) == fold])

    def validation(self) -> Self:
        if len(self.episodes) < 2:
            raise RanniError(
                f"{self.revision} has {len(self.episodes)} suitable episodes outside the test "
                "fold. A model needs two, one of them for validation: add more."
            )
        return self.only(validation_ids(self.ids))

    def mixed_parts(self, about_steps: int, seed: int) -> list[Self]:
        """Partition the episodes at random into parts of about `about_steps` rows.

        Neighbouring episodes stay together in blocks, so that a part is read from few files.
        """
        ends = self.episodes.select(_STEPS_SO_FAR).to_series()
        block = (ends * BLOCKS_IN_A_PART // about_steps).rle_id().to_numpy()
        count = min(-(-ends[-1] // about_steps), block[-1] + 1)
        part = np.random.default_rng(seed).permutation(block[-1] + 1)[block] % count
        return [replace(self, episodes=self.episodes.filter(part == x)) for x in range(count)]

    def steps(self, columns: Sequence[str]) -> pl.DataFrame:
        """`episode_id`, `step`, `columns`, `flagged` and `missed`, sorted by episode and step.

        Flagged rows stay, so that consecutive rows are always one step apart. Where the boss
        flinches, `boss_anim_id` is the move underneath, and the added column `flinching` is true.
        """
        steps = (
            self.revision.steps_of(self.ids)
            .select(
                "episode_id",
                "step",
                *columns,
                flagged=pl.col("flags").list.len() > 0,
                missed=pl.col("flags").list.contains("missed_step"),
            )
            .sort("episode_id", maintain_order=True)
            .collect()
        )
        return self._with_flinches_hidden(steps) if "boss_anim_id" in columns else steps

    def _with_flinches_hidden(self, steps: pl.DataFrame) -> pl.DataFrame:
        anim_id, flinching = pl.col("boss_anim_id"), pl.lit(False)
        for (boss,), episodes in self.episodes.group_by("boss"):
            profile = load_profile(str(boss), self.revision.store.workspace)
            is_his = pl.col("episode_id").is_in(episodes["episode_id"].implode())
            flinching |= is_his & profile.is_flinch(anim_id).fill_null(False)
        steps = steps.with_columns(flinching=flinching)
        if not steps["flinching"].any():
            return steps
        move = pl.when(~pl.col("flinching")).then(anim_id).forward_fill().over("episode_id")
        return steps.with_columns(
            boss_anim_id=pl.when("flinching").then(move.fill_null(anim_id)).otherwise(anim_id)
        )

    def step_batches(
        self, columns: Sequence[str], max_steps: int = BATCH_STEPS, label: str | None = None
    ) -> Iterator[pl.DataFrame]:
        """`steps`, in whole episodes and bounded memory. A `label` shows progress."""
        batches = self.episodes.with_columns(batch=_STEPS_SO_FAR // max_steps)
        parts = batches.partition_by("batch", include_key=False)
        for episodes in tracked(parts, label) if label else parts:
            yield replace(self, episodes=episodes).steps(columns)


def all_episodes(revision: Revision) -> Selection:
    return Selection(revision, revision.polars("episodes").collect())


def clean_episodes(
    revision: Revision, *, include_flagged: bool = False, include_simulated: bool = False
) -> Selection:
    """The episodes of `Revision.clean_ids`."""
    ids = revision.clean_ids(include_flagged=include_flagged, include_simulated=include_simulated)
    return _without_unlogged_presses(all_episodes(revision).only(ids))


def _without_unlogged_presses(selection: Selection) -> Selection:
    """Earlier releases stored a gamepad player's dodges as false. Count those as unknown."""
    by_person = (pl.col("dodge_prob").fill_null(0) == 0) & (
        pl.col("policy").fill_null("human") == "human"
    )
    logged = selection.where(by_person & pl.col("presses").is_not_null())
    workspace, missed = selection.revision.store.workspace, []
    for (boss,), episodes in logged.episodes.group_by("boss"):
        hero = load_profile(boss, workspace).hero
        step_hz = dict(episodes.select("episode_id", "step_hz").iter_rows())
        for batch in replace(logged, episodes=episodes).step_batches(["hero_anim_id", "dodge"]):
            for (id,), rows in batch.group_by("episode_id"):
                anim_id, dodge = rows.select("hero_anim_id", "dodge").cast(pl.Float64)
                if misses_dodges(anim_id.to_numpy(), dodge.to_numpy(), hero, step_hz[id]):
                    missed.append(id)
    presses = pl.when(~pl.col("episode_id").is_in(missed)).then("presses")
    return replace(selection, episodes=selection.episodes.with_columns(presses))


def usable_episodes(revision: Revision, **included: bool) -> Selection:
    """The clean episodes whose presses and hits are known."""
    selection = clean_episodes(revision, **included).where(
        pl.col("hits").is_not_null() & pl.col("presses").is_not_null()
    )
    if selection.episodes.is_empty():
        raise RanniError(
            f"{revision} has no unflagged episode with known presses and hits. "
            "`datasets check` says what is flagged."
        )
    return selection
