"""Playing a game over UDP without learning: at random, or with a trained policy."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import jax
import numpy as np

from ranni_datasets.revision import Revision
from ranni_datasets.storage.store import Workspace
from ranni_datasets.util.settings import changed_keys, refuse_unused, unused_keys
from ranni_ingest.udp.frames import Grab
from ranni_models.nn.observation import Observation
from ranni_rl.runs.config import Training
from ranni_rl.runs.files import MOMENTS
from ranni_rl.runs.run import Connection, RunLike
from ranni_rl.tasks.udp.config import PLAY_NEEDS, UdpConfig, UdpSettings
from ranni_rl.tasks.udp.game import RANDOM, TERMS, TRAINED, UdpGame, open_game
from ranni_rl.tasks.udp.run import UdpRun

Actor = Callable[[Observation, bool], np.ndarray]  # to logits, given whether an episode begins


class PlayedStep(NamedTuple):
    """The terms are unweighted, and None where they are missing."""

    step: int
    action: str
    reward: float | None
    e3b_bonus: float
    model_bonus: float | None
    total: float


class PlayedUdp(NamedTuple):
    steps: int
    episodes: list[dict[str, float]]  # each one's sum of every weighted term and event
    revision: Revision | None


def play_udp(
    run: RunLike | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    steps: int | None = None,
    host: str | None = None,
    frames: Grab | None = None,
    record: str | None = None,
    seed: int | None = None,
    on_step: Callable[[PlayedStep], object] = lambda step: None,
    workspace: Workspace = None,
) -> PlayedUdp:
    """Play the run's policy, or at random, for that many steps or until Ctrl-C.

    Actions are sampled as in training, since a greedy policy may walk into a wall for ever.
    """
    run = UdpRun.open(run) if run else None
    config = _config(run, settings or {}, records=bool(record))
    connection = Connection(host, record, frames, workspace)
    episodes: list[dict[str, float]] = []
    with open_game(config, connection, TRAINED if run else RANDOM) as game:
        actor = _trained(run, game) if run else lambda *_: np.zeros(len(config.udp_keys))
        rng, ended, done = np.random.default_rng(seed), True, 0
        observation = game.example_observation
        with suppress(KeyboardInterrupt):
            for step in count() if steps is None else range(steps):
                if ended:
                    observation = game.reset()
                    episodes.append(dict.fromkeys(game.event_names, 0.0))
                logits = actor(observation, ended)
                action = np.asarray((logits + rng.gumbel(size=len(logits))).argmax())
                observation, timestep = game.step(action, logits, 1)
                episodes[-1] = {name: x + timestep.events[name] for name, x in episodes[-1].items()}
                ended, done = timestep.truncated, step + 1
                terms = {name: game.last_info[name] for name in TERMS}
                on_step(
                    PlayedStep(step, config.udp_keys[action].label, total=timestep.reward, **terms)
                )
    return PlayedUdp(done, episodes, game.revision)


def _config(run: UdpRun | None, settings: Mapping[str, Any], records: bool) -> UdpConfig:
    base = run.self_contained_config() if run else UdpConfig()
    config = UdpConfig.parse((base.model_dump() if run else {}) | dict(settings), "The config")
    changed = changed_keys(config.model_dump(), base.model_dump())
    played = {*UdpSettings.model_fields, "episode_steps"}
    refuse_unused(
        {x: "training, which this is not" for x in changed if x in settings and x not in played}
        | unused_keys(changed, PLAY_NEEDS, Training(config, records=records))
    )
    return config


def _trained(run: UdpRun, game: UdpGame) -> Actor:
    network = run.network
    params = jax.device_put(run.load_params(network, game.example_observation))
    game.stats = run.load_own(game.stats, MOMENTS)
    carry, step = network.initial_carry(1), jax.jit(network.step_one)

    def act(observation: Observation, first: bool) -> np.ndarray:
        nonlocal carry
        logits, _, carry = step(params, observation, carry, np.bool_(first))
        return np.asarray(logits)

    act(game.example_observation, True)  # Compile before the game starts.
    return act
