"""The LSTM actor and critic, on a probe that cannot be solved without memory."""

import jax
import jax.numpy as jnp
import pytest
from udp_support import quick_compiling as quick_compiling

from ranni_models.nn.observation import Observation
from ranni_rl.ppo.distributions import Categorical
from ranni_rl.ppo.environment import TimeStep
from ranni_rl.ppo.learner import Ppo
from ranni_rl.ppo.network import ActorCritic
from ranni_rl.runs.config import TrainConfig

DELAY_STEPS = 5


class Recall:
    """One of three cues is shown once. Naming it five blank steps later pays 1."""

    def reset(self, key):
        return jax.random.randint(key, (), 0, 3), jnp.int32(0)

    def observe(self, state):
        cue, step = state
        token = jnp.where(step == 0, cue, 3 + (step == DELAY_STEPS))
        return Observation.of(nothing=jnp.zeros(1), cue=token)

    def step(self, key, state, action, progress):
        cue, step = state
        asked = step == DELAY_STEPS
        return (cue, step + 1), TimeStep(1.0 * (asked & (action == cue)), asked, False, {})


@pytest.mark.parametrize(("lstm_sizes", "accuracy"), [((16,), 1), ((), 1 / 3)])
@pytest.mark.slow
def test_only_a_policy_with_memory_recalls_the_cue(lstm_sizes, accuracy):
    # Episodes of 7 rows straddle sequences and rollouts, so the stored carries are needed too.
    config = TrainConfig(
        total_timesteps=45_000,
        num_envs=15,
        num_steps=32,
        num_minibatches=3,
        update_epochs=3,
        learning_rate=1e-2,
        ent_coef=0.2,
        hidden_sizes=(16,),
        lstm_sizes=lstm_sizes,
    )
    ppo, right, asked = Ppo(Recall(), ActorCritic(Categorical(3), config, 5), config), [], []
    learner = ppo.init()
    for _ in range(config.iterations):
        learner, metrics = ppo.iterate(learner)
        right.append(metrics["reward_per_1000"])
        asked.append(metrics["episodes_per_1000"])
    assert sum(right[-20:]) / sum(asked[-20:]) == pytest.approx(accuracy, abs=0.06)
