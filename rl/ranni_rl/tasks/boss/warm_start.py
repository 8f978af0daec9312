"""Starting PPO from another run or from a clone."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ranni_datasets.ui.console import note
from ranni_models.observations.encoder import Observation
from ranni_models.observations.groups import blank_scene_memory, observe_scene
from ranni_models.observations.raw import Policy
from ranni_models.twin.sim.rollout import play_fights
from ranni_rl.boss.cloned import ClonedRun
from ranni_rl.runs.run import POLICY, Run
from ranni_rl.tasks.boss.policy import TASK_KEYS

EPISODES, EPISODE_STEPS = 128, 512
UPDATES, BATCH_ROWS, LEARNING_RATE = 1200, 1024, 5e-3
SLIP_PROB = 0.01  # so that the lesson covers states that the teacher would not reach by itself
DOUBT = 0.02  # left in the lesson, so that PPO still explores


def initial_weights(run: Run, origin: Run) -> Any:
    """The origin's own where they fit. Otherwise a network is taught to act as the origin does."""
    same_inputs = jax.tree.map(
        np.array_equal, run.encoder_params.vocabulary, origin.encoder_params.vocabulary
    )
    shape = {"hidden_sizes", "activation", "shared_trunk", "initial_key_prob"}
    alike = run.card.config.model_dump(include=shape) == origin.card.config.model_dump(
        include=shape
    )
    if all(same_inputs) and alike and (origin.folder / POLICY).exists():
        return origin.weights(origin.network, origin.blank_observation)
    note(f"Teaching the new network to act as {origin.folder} does.")
    return _imitate(run, *_lesson(run, origin))


def _lesson(run: Run, origin: Run) -> tuple[Observation, np.ndarray]:
    """What the new network sees, and the keys that the origin presses."""
    keys = TASK_KEYS[run.card.config.task]
    if isinstance(origin, ClonedRun) and origin.frame_size:  # The twin has no frames to show it.
        scenes, pressed = origin.recorded_lesson(run.encoder_params)
        return run.seen(scenes), pressed[:, keys]
    teacher = origin.pilot

    def act(parameters: Any, memories: Any, scene: Any) -> tuple[Any, Any]:
        memory, chances = teacher.act(parameters[0], memories[0], scene)
        watching, observation = observe_scene(parameters[1], memories[1], scene)
        slips = jnp.zeros(len(chances)).at[jnp.array(keys)].set(SLIP_PROB)
        return (memory, watching), (
            jnp.abs(chances - slips),
            (run.seen(observation), chances[jnp.array(keys)]),
        )

    watched = Policy(
        act, (teacher.parameters, run.encoder_params), (teacher.blank_memory, blank_scene_memory())
    )
    chunks = play_fights(
        run.fight_params, watched, EPISODES, run.card.config.seed, EPISODE_STEPS, refund=True
    )
    rows = [jax.tree.map(lambda x, live=trace.live: x[live], trace.remarks) for trace, _ in chunks]
    return jax.tree.map(lambda *parts: np.concatenate(parts), *rows)


def _imitate(run: Run, observations: Observation, pressed: np.ndarray) -> Any:
    network, optimiser = (
        run.network,
        optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, UPDATES)),
    )

    def loss(weights: Any, batch: tuple[Observation, Any]) -> Any:
        logits, _, _ = network.step(weights, batch[0])
        return -network.head.log_prob(logits, DOUBT + (1 - 2 * DOUBT) * batch[1]).mean()

    @jax.jit
    def fit(key: Any, rows: Any) -> Any:
        def update(state: tuple[Any, Any], index: Any) -> tuple[tuple[Any, Any], None]:
            gradient = jax.grad(loss)(state[0], jax.tree.map(lambda x: x[index], rows))
            change, moments = optimiser.update(gradient, state[1])
            return (optax.apply_updates(state[0], change), moments), None

        weights = network.init_params(key, run.blank_observation)
        batches = jax.random.randint(key, (UPDATES, BATCH_ROWS), 0, len(pressed))
        return jax.lax.scan(update, (weights, optimiser.init(weights)), batches)[0][0]

    return fit(jax.random.key(run.card.config.seed), (observations, pressed))
