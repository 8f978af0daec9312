"""The duel's policies: networks with epsilon-greedy exploration, and the scripts."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.xla import barrier
from ranni_rl.duel.arena import Duel
from ranni_rl.duel.observations import INPUTS, distance_input, observe_duel
from ranni_rl.duel.rules import SIDES, Rules, Side, foe_of
from ranni_rl.neat.config import ACTIVATIONS
from ranni_rl.neat.genomes import Shape
from ranni_rl.neat.network import Networks, outputs_on

SCRIPTS = ("idle", "random", "chase")
AIM_TOLERANCE = 0.05  # the sine of about 3 degrees


class Players(NamedTuple):
    """The last axis of every array is the player."""

    networks: Networks
    epsilon: Any  # the probability, each tick, of one random button in place of the network's

    def take(self, indices: Any) -> Players:
        return jax.tree.map(lambda x: x[..., indices], self)


def join_players(*groups: Players) -> Players:
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis=-1), *groups)


def network_shape(rules: Rules, side: Side) -> Shape:
    return Shape(len(INPUTS), len(rules.buttons(side)))


def as_press(down: Array) -> Array:
    """From booleans with the button as the first axis."""
    return jnp.asarray(sum(one.astype(jnp.int32) << bit for bit, one in enumerate(down)))


def choose(rules: Rules, duel: Duel, side: Side, players: Players, seed: Array) -> Array:
    """The press of each game. Its randomness depends only on its seed and tick."""
    wanted = as_press(outputs_on(players.networks, observe_duel(rules, duel, side)))
    noise = _mix(
        seed + (2 * duel.ticks + SIDES.index(side)).astype(jnp.uint32) * np.uint32(0x9E3779B9)
    )
    chance, choice = (noise >> 16).astype(jnp.int32), (noise & 0xFFFF).astype(jnp.int32)
    at_random = 1 << (choice * len(rules.buttons(side)) >> 16)
    press = jnp.where(chance < players.epsilon * 2**16, at_random, wanted)
    return barrier(jnp.where(duel.fighter(side).lock_ticks == 0, press, 0))


def scripted(rules: Rules, side: Side, hidden: int = 0) -> Players:
    """`SCRIPTS`, written as networks, so that they share a batch with evolved ones.

    `chase` turns and walks towards the foe, and swings whenever the foe is within its reach.
    """
    buttons, chase = rules.buttons(side), SCRIPTS.index("chase")
    weight = np.zeros((len(INPUTS) + hidden, hidden + len(buttons), len(SCRIPTS)), np.float32)
    bias = np.full(weight.shape[1:], -1, np.float32)
    swing, blade = next(iter(rules.actions(side).items()))
    reach = blade.reach + rules.body(foe_of(side)).size / 2
    for button, name, sign, level in (
        ("turn_right", "foe_right", 1, AIM_TOLERANCE),
        ("turn_left", "foe_right", -1, -AIM_TOLERANCE),
        ("forward", "foe_ahead", 1, 0),
        (swing, "foe_distance", -1, distance_input(reach)),
    ):
        node = hidden + buttons.index(button)
        weight[INPUTS.index(name), node, chase], bias[node, chase] = sign, -sign * level
    activation = np.full(bias.shape, ACTIVATIONS.index("sigmoid"), np.int8)
    return Players(Networks(weight, bias, activation), np.float32(np.array(SCRIPTS) == "random"))


def _mix(bits: Array) -> Array:
    """MurmurHash3's finaliser, at a fraction of the cost of JAX's own generator."""
    bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return bits ^ bits >> 16
