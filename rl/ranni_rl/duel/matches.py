"""Playing thousands of games in one compiled program.

A few hundred games run at a time, so that their networks stay in the CPU's cache. After each chunk
of ticks, every game that has ended is replaced by the next in the queue.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, PartitionSpec

from ranni_models.nn.packing import select
from ranni_models.runtime import CPU_DEVICES, prepare_jax
from ranni_models.xla import KEEP_BARRIERS
from ranni_rl.duel.arena import Duel, is_over, reset_duel, step_duel, varied_start
from ranni_rl.duel.players import Players, choose
from ranni_rl.duel.rules import Rules

PARALLEL_GAMES = (
    288  # With a power of two, a network's weights would all fall in the same cache sets.
)
CHUNK_TICKS = 50
MIN_GAMES, MIN_PLAYERS = 8192, 2048
_COMPILER_OPTIONS = KEEP_BARRIERS | {"xla_cpu_enable_fast_min_max": True}


class Matchups(NamedTuple):
    """Games to play. The last axis of every array is the game."""

    tarnished: Any  # an index into that side's players
    margit: Any
    start: Any  # [6, game]
    seed: Any


class GameResults(NamedTuple):
    ends: Duel
    presses: np.ndarray  # [game, tick, side]; what follows a game's end means nothing


def draw_matchups(rng: np.random.Generator, rules: Rules, tarnished: Any, margit: Any) -> Matchups:
    tarnished, margit = np.broadcast_arrays(np.int32(tarnished), np.int32(margit))
    start = varied_start(rules, rng.random((6, len(margit)), np.float32))
    return Matchups(
        tarnished, margit, start, rng.integers(2**32, size=len(margit), dtype=np.uint32)
    )


def play(rules: Rules, tarnished: Players, margit: Players, matchups: Matchups) -> GameResults:
    """Both sides' networks may be of any size. No game's result depends on the other games."""
    prepare_jax()
    devices, count = min(CPU_DEVICES, jax.device_count()), len(matchups.seed)
    # Games go to the devices in turn, since neighbours tend to be equally long.
    order = np.arange(_padded_size(count, MIN_GAMES)).reshape(-1, devices).T.ravel()
    queues = jax.tree.map(lambda x: x.T[order.clip(max=count - 1)], matchups)
    counts = np.bincount(np.arange(count) % devices, minlength=devices).astype(np.int32)
    ends, presses = _play_queues(rules, _rows(tarnished), _rows(margit), queues, counts)
    back = order.argsort()[:count]
    presses = np.asarray(presses)[back].view(np.uint16).reshape(count, -1, 2)
    return GameResults(jax.tree.map(lambda x: np.asarray(x)[back], ends), presses)


def _padded_size(count: int, least: int) -> int:
    """Sizes are rounded up, so that one compiled program serves most batches."""
    return max(least, 1 << (count - 1).bit_length())


def _rows(players: Players) -> Players:
    def padded(values: np.ndarray) -> np.ndarray:
        rows = np.zeros(
            (_padded_size(values.shape[-1], MIN_PLAYERS), *values.shape[:-1]), values.dtype
        )
        rows[: values.shape[-1]] = np.moveaxis(values, -1, 0)
        return rows

    return jax.tree.map(padded, players)


@partial(jax.jit, static_argnums=0, compiler_options=_COMPILER_OPTIONS)
def _play_queues(
    rules: Rules, tarnished: Players, margit: Players, queues: Matchups, counts: Array
) -> tuple[Duel, Array]:
    """One queue on each device."""
    whole, split = PartitionSpec(), PartitionSpec("games")
    return jax.shard_map(
        partial(_play_queue, rules),
        mesh=Mesh(np.array(jax.devices()[: len(counts)]), ("games",)),
        in_specs=(whole, whole, split, split),
        out_specs=split,
        check_vma=False,
    )(tarnished, margit, queues, counts)


def _play_queue(
    rules: Rules, tarnished: Players, margit: Players, matchups: Matchups, count: Array
) -> tuple[Duel, Array]:
    """The arguments have the player or the game as their first axis."""
    capacity = len(matchups.seed)

    def gather(rows: Any, indices: Array) -> Any:
        return jax.tree.map(lambda x: jnp.moveaxis(x.at[indices].get(mode="clip"), 0, -1), rows)

    def play_chunk(state: tuple) -> tuple:
        games, fresh, duel, ends, presses = state
        playing = gather(matchups, games)
        duel = select(fresh, reset_duel(rules, playing.start), duel)
        players = gather(tarnished, playing.tarnished), gather(margit, playing.margit)
        after, pressed = _play_chunk(rules, duel, *players, playing.seed)
        presses = presses.at[games, duel.ticks // CHUNK_TICKS].set(pressed.T, mode="drop")
        ends = jax.tree.map(lambda kept, x: kept.at[games].set(x, mode="drop"), ends, after)
        ended = is_over(rules, after)
        return jnp.where(ended, games.max() + ended.cumsum(), games), ended, after, ends, presses

    state = (
        jnp.arange(PARALLEL_GAMES),
        jnp.ones(PARALLEL_GAMES, bool),
        reset_duel(rules, jnp.zeros((6, PARALLEL_GAMES))),
        reset_duel(rules, matchups.start.T),
        jnp.zeros((capacity, -(-rules.max_ticks // CHUNK_TICKS), CHUNK_TICKS), jnp.int32),
    )
    return jax.lax.while_loop(lambda state: state[0].min() < count[0], play_chunk, state)[3:]


def _play_chunk(
    rules: Rules, duel: Duel, tarnished: Players, margit: Players, seed: Array
) -> tuple[Duel, Array]:
    def step(duel: Duel, _: None) -> tuple[Duel, Array]:
        first = choose(rules, duel, "tarnished", tarnished, seed)
        second = choose(rules, duel, "margit", margit, seed)
        return step_duel(rules, duel, first, second), first | second << 16

    return jax.lax.scan(step, duel, length=CHUNK_TICKS)
