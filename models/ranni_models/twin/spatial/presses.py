"""Presses on their way to the game, and in its buffer. Times count from the step's read."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.nn.packing import select
from ranni_models.observations.actions import ATTACK, DODGE, USE_ITEM
from ranni_models.observations.spatial_tables import FLASK, FREE, ROLL, SWING


class Press(NamedTuple):
    action: Any = np.int32(FREE)
    arrives_s: Any = np.float32(0)


type Presses = tuple[Press, ...]  # the oldest first
NO_PRESSES: Presses = (Press(),) * 3


def sent(presses: Presses, before: Array, keys: Array, lag_s: Array, tap_s: Array) -> Presses:
    """A swing or a flask is sent as its key goes down, and so ahead of the same step's roll."""
    down = jnp.where(keys[ATTACK] & ~before[ATTACK], SWING, FREE)
    down = jnp.where(keys[USE_ITEM] & ~before[USE_ITEM], FLASK, down)
    for new in (Press(down, lag_s), Press(keys[DODGE] * ROLL, lag_s + tap_s)):
        presses = select(new.action != FREE, (*presses[1:], new), presses)
    return presses


def first_taken(presses: Presses, starts_s: list[Array], step_s: Any) -> tuple[Array, Array]:
    """The action that begins in this step, and when. A press replaces the last as it arrives."""
    action, start_s, replaced_s = jnp.int32(FREE), step_s, step_s
    for press, own_s in zip(presses[::-1], starts_s[::-1], strict=True):
        action, start_s = select(own_s < replaced_s, (press.action, own_s), (action, start_s))
        replaced_s = jnp.minimum(replaced_s, press.arrives_s)
    return action, start_s


def forgotten(presses: Presses, happens: Array, until_s: Array) -> Presses:
    """Without those that had arrived by then."""
    return tuple(
        x._replace(action=x.action * ~(happens & (x.arrives_s <= until_s))) for x in presses
    )


def a_step_later(presses: Presses, step_s: Any) -> Presses:
    return tuple(x._replace(arrives_s=x.arrives_s - step_s) for x in presses)
