"""The one observation encoder, for the twin, recordings, the live game and Gymnasium."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import polars as pl

from ranni_datasets.errors import LaterVersionError
from ranni_models.nn.observation import Observation
from ranni_models.observations import spatial_groups as spatial_groups  # It adds to `GROUPS`.
from ranni_models.observations.groups import GROUPS
from ranni_models.observations.raw import RawObservation, recorded_observations, run_along_episodes
from ranni_models.observations.tables import EncoderParams
from ranni_models.observations.trackers import HistoryTracker

EncoderState = dict[str, Any]  # each tracker's, by name


@dataclass(frozen=True)
class Encoder:
    """Pure functions on one episode's state, which holds only what these groups need."""

    groups: tuple[str, ...]

    def __post_init__(self) -> None:
        if unknown := [name for name in self.groups if name not in GROUPS]:
            raise LaterVersionError("This model or run", f"it observes {unknown[0]!r}")

    @property
    def initial_state(self) -> EncoderState:
        return {tracker.name: tracker.initial for tracker in self._trackers}

    def update(
        self, params: EncoderParams, state: EncoderState, raw: RawObservation
    ) -> EncoderState:
        return {x.name: x.update(params, state[x.name], raw) for x in self._trackers}

    def encode(self, params: EncoderParams, state: EncoderState) -> Observation:
        return Observation.of(
            **{
                name: GROUPS[name].encode(params, *(state[x.name] for x in GROUPS[name].trackers))
                for name in self.groups
            }
        )

    def __call__(
        self, params: EncoderParams, state: EncoderState, raw: RawObservation
    ) -> tuple[EncoderState, Observation]:
        state = self.update(params, state, raw)
        return state, self.encode(params, state)

    def zeros(self, params: EncoderParams) -> Observation:
        """One observation of the right shapes."""
        shapes = jax.eval_shape(self.encode, params, self.initial_state)
        return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)

    def encode_recordings(self, params: EncoderParams, steps: pl.DataFrame) -> Observation:
        raw = recorded_observations(steps)
        return run_along_episodes(self, params, self.initial_state, raw, steps["step"].to_numpy())

    @property
    def _trackers(self) -> list[HistoryTracker]:
        return list({x.name: x for name in self.groups for x in GROUPS[name].trackers}.values())
