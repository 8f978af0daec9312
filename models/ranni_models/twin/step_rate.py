"""Estimating the live game's step rate, by comparing its moves' durations with the twin's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ranni_models.twin.mechanics.distance import situation_columns
from ranni_models.twin.tables import Twin

RATE_FACTORS = np.exp(np.linspace(np.log(0.6), np.log(1.6), 500))
BLUR_STEPS = 0.6
STRAY_DENSITY = 0.003  # a floor on the likelihood, so that one outlier cannot decide
MIN_MOVE_STEPS = 8


class TimedMove(NamedTuple):
    boss_anim_id: int
    seconds: float


class MoveLengths:
    """The lengths of the twin's attacks. Other moves, such as walks, have no fixed length."""

    def __init__(self, twin: Twin) -> None:
        self._step_hz = twin.step_hz
        endings = (
            twin.transitions.filter(pl.col("next_anim_id") != pl.col("boss_anim_id"))
            .join(twin.strikes, on="boss_anim_id", how="semi")
            .group_by("boss_anim_id")
            .agg(steps=pl.col("move_step") + 1, count=pl.sum_horizontal(situation_columns()))
        )
        self._endings = {
            id: (np.array(steps), np.array(count)) for id, steps, count in endings.rows()
        }

    def informs(self, move: TimedMove) -> bool:
        return move.boss_anim_id in self._endings and move.seconds * self._step_hz >= MIN_MOVE_STEPS

    def step_hz(self, moves: Sequence[TimedMove]) -> float:
        """The maximum-likelihood step rate."""
        rates, score = self._step_hz * RATE_FACTORS, np.zeros(len(RATE_FACTORS))
        for move in filter(self.informs, moves):
            steps, counts = self._endings[move.boss_anim_id]
            misfit = (move.seconds * rates[:, None] - steps) / BLUR_STEPS
            density = (
                np.exp(-(misfit**2) / 2) @ counts / (counts.sum() * BLUR_STEPS * np.sqrt(2 * np.pi))
            )
            score += np.log((density + STRAY_DENSITY) * rates)  # a density in seconds
        return float(rates[score.argmax()])
