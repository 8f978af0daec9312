"""What the encoder knows of a boss and its arena. `twin/encoder_params.py` builds it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ranni_models.nn.observation import Observation
from ranni_models.observations.raw import UNKNOWN_ANIM_ID

HERO_CLOCK_STEPS = 24
FORECAST_STEPS = 12


class EncoderTables(NamedTuple):
    """A token stands for a step of a hero state or, after those, of a boss move.

    Boss move 0 stands for every unknown animation.
    """

    boss_anim_ids: Any  # [move - 1]
    first_token: Any  # [move]
    last_token: Any  # [move]
    overrun_steps: Any  # [token, move]: how late that move begins, if it follows that step
    forecast: Any  # [token, steps ahead]: the probability that a strike falls then
    strike_to_come: Any  # [token]: at a later step of the same move
    hero_ranges: Any  # [range, (lowest id, highest id, hero state)]

    @property
    def token_count(self) -> int:
        return int(self.last_token[-1]) + 1

    def move_of(self, anim_ids: np.ndarray) -> np.ndarray:
        index = self.boss_anim_ids.searchsorted(anim_ids)
        return np.where(np.isin(anim_ids, self.boss_anim_ids), index + 1, 0)

    def move_of_token(self, boss_tokens: np.ndarray) -> np.ndarray:
        return self.last_token.searchsorted(boss_tokens)


class EncoderParams(NamedTuple):
    """A part may be left out if no chosen group reads it."""

    tables: Any = None  # EncoderTables
    arena: Any = None  # its DistanceField
    strike_range: Any = None  # [token]: of the move's next strike; 0 if it has no more


def token_translator(
    source: EncoderTables, target: EncoderTables
) -> Callable[[Observation], Observation]:
    """Renumbers tokens, for a model that was fitted to other episodes."""
    tokens = np.arange(source.token_count)
    move = source.move_of_token(tokens)
    same_move = target.move_of(np.insert(source.boss_anim_ids, 0, UNKNOWN_ANIM_ID)[move])
    step = tokens - source.first_token[move]
    renumbered = np.minimum(target.first_token[same_move] + step, target.last_token[same_move])
    table = np.where(step < 0, tokens, renumbered).astype(np.int32)  # The hero's keep theirs.
    return lambda observation: replace(observation, tokens=jnp.asarray(table)[observation.tokens])
