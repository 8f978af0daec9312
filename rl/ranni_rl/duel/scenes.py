"""A kept game is its start and its presses. Playing them again gives all that there is to draw."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from ranni_datasets.errors import RanniError
from ranni_rl.duel.arena import Duel, begin, blades, dagger_blow, is_invulnerable, tick
from ranni_rl.duel.geometry import Blow
from ranni_rl.duel.rules import SIDES, Rules, Side, Swing, Weapon
from ranni_rl.xla import KEEP_BARRIERS

BATCH = 56


class Scene(NamedTuple):
    """Every array has a row for the start, and one for the end of each tick."""

    duel: Duel
    invulnerable: Any
    blows: list[Blow]  # one for each of `weapons`


def weapons(rules: Rules) -> list[tuple[Side, Weapon]]:
    swings: list[tuple[Side, Weapon]] = [
        (side, x) for side in SIDES for x in rules.actions(side).values() if isinstance(x, Swing)
    ]
    return [*swings, *(("margit", rules.dagger) for _ in range(rules.dagger_slots))]


def retrace(rules: Rules, games: Sequence[Mapping[str, Any]]) -> Iterator[Scene]:
    """`games` are kept rows of the `games` table."""
    for first in range(0, len(games), BATCH):
        batch = games[first : first + BATCH]
        starts, presses = (
            np.zeros((6, BATCH), np.float32),
            np.zeros((rules.max_ticks + 1, 2, BATCH), np.int32),
        )
        for lane, game in enumerate(batch):
            starts[:, lane] = game["start"]
            presses[: game["ticks"], :, lane] = np.transpose([game[f"{x}_presses"] for x in SIDES])
        scenes = jax.device_get(_retrace(rules, starts, presses))
        for lane, game in enumerate(batch):
            yield _checked(game, _cut(scenes, lane, game["ticks"]))


def _cut(scenes: Scene, lane: int, ticks: int) -> Scene:
    return jax.tree.map(lambda x: x[: ticks + 1, lane], scenes)


def _checked(game: Mapping[str, Any], scene: Scene) -> Scene:
    if any(scene.duel.fighter(side).health[-1] != game[f"{side}_hp"] for side in SIDES):
        raise RanniError(
            f"Game {game['generation']}:{game['game']} does not end as it did when it was played. "
            "Restore the run's rules as they were."
        )
    return scene


@partial(jax.jit, static_argnums=0, compiler_options=KEEP_BARRIERS)
def _retrace(rules: Rules, starts: Array, presses: Array) -> Scene:
    duel = jax.lax.scan(
        lambda duel, press: (tick(rules, duel, *press), duel), begin(rules, starts), presses
    )[1]
    swung = [blow for side in SIDES for _, blow in blades(rules, side, duel.fighter(side))]
    blows = [*swung, *map(dagger_blow, duel.daggers)]
    return Scene(duel, is_invulnerable(rules, duel.tarnished), blows)
