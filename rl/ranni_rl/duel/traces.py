"""A kept game is stored as its start and its presses. Playing them again gives every state."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from ranni_datasets.errors import RanniError
from ranni_models.xla import KEEP_BARRIERS
from ranni_rl.duel.arena import (
    Duel,
    dagger_hitbox,
    is_invulnerable,
    reset_duel,
    step_duel,
    swing_hitboxes,
)
from ranni_rl.duel.geometry import Hitbox
from ranni_rl.duel.rules import SIDES, Rules, Side, Swing, Weapon

BATCH = 56


class GameTrace(NamedTuple):
    """Every array has a row for the start, and one for the end of each tick."""

    duel: Duel
    invulnerable: Any
    hitboxes: list[Hitbox]  # one for each of `weapons`


def weapons(rules: Rules) -> list[tuple[Side, Weapon]]:
    swings: list[tuple[Side, Weapon]] = [
        (side, x) for side in SIDES for x in rules.actions(side).values() if isinstance(x, Swing)
    ]
    return [*swings, *(("margit", rules.dagger) for _ in range(rules.dagger_slots))]


def trace_games(rules: Rules, games: Sequence[Mapping[str, Any]]) -> Iterator[GameTrace]:
    """`games` are kept rows of the `games` table."""
    for first in range(0, len(games), BATCH):
        batch = games[first : first + BATCH]
        starts = np.zeros((6, BATCH), np.float32)
        presses = np.zeros((rules.max_ticks + 1, 2, BATCH), np.int32)
        for column, game in enumerate(batch):
            starts[:, column] = game["start"]
            presses[: game["ticks"], :, column] = np.transpose(
                [game[f"{x}_presses"] for x in SIDES]
            )
        traces = jax.device_get(_trace_batch(rules, starts, presses))
        for column, game in enumerate(batch):
            yield _checked(game, _one_trace(traces, column, game["ticks"]))


def _one_trace(traces: GameTrace, column: int, ticks: int) -> GameTrace:
    return jax.tree.map(lambda x: x[: ticks + 1, column], traces)


def _checked(game: Mapping[str, Any], trace: GameTrace) -> GameTrace:
    if any(trace.duel.fighter(side).health[-1] != game[f"{side}_hp"] for side in SIDES):
        raise RanniError(
            f"Game {game['generation']}:{game['game']} does not end as it did when it was played. "
            "Restore the run's rules as they were."
        )
    return trace


@partial(jax.jit, static_argnums=0, compiler_options=KEEP_BARRIERS)
def _trace_batch(rules: Rules, starts: Array, presses: Array) -> GameTrace:
    duel = jax.lax.scan(
        lambda duel, press: (step_duel(rules, duel, *press), duel),
        reset_duel(rules, starts),
        presses,
    )[1]
    swung = [
        hitbox for side in SIDES for _, hitbox in swing_hitboxes(rules, side, duel.fighter(side))
    ]
    hitboxes = [*swung, *map(dagger_hitbox, duel.daggers)]
    return GameTrace(duel, is_invulnerable(rules, duel.tarnished), hitboxes)
