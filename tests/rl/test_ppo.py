"""PPO on probe environments whose answers are known."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ranni_models.nn.observation import Observation
from ranni_rl.ppo.config import PpoConfig
from ranni_rl.ppo.distributions import Categorical, MultiBernoulli
from ranni_rl.ppo.environment import TimeStep
from ranni_rl.ppo.learner import Ppo, minibatch_indices
from ranni_rl.ppo.losses import gae
from ranni_rl.ppo.network import ActorCritic, Network
from ranni_rl.runs.config import TrainConfig

CONFIG = TrainConfig(
    total_timesteps=40_000, num_envs=32, num_steps=16, gamma=0.5, ent_coef=0, hidden_sizes=(16,)
)


class Probe:
    """The state is a token. `rule(state, pressed)` gives the next, a reward and the two endings."""

    def __init__(self, rule, starts=1):
        self.rule, self.starts = rule, starts

    def reset(self, key):
        return jax.random.randint(key, (), 0, self.starts)

    def observe(self, state):
        return Observation.of(nothing=jnp.zeros(1), state=state)

    def step(self, key, state, keys_down, progress):
        state, reward, terminated, truncated = self.rule(state, keys_down[0])
        outcome = TimeStep(jnp.float32(reward), jnp.bool_(terminated), jnp.bool_(truncated), {})
        return jnp.int32(state), outcome


def learn(probe, config=CONFIG):
    """The press probability and the value of each state."""
    ppo = Ppo(probe, ActorCritic(MultiBernoulli(1), config, 4), config)
    learner = ppo.init()
    for _ in range(config.iterations):
        learner, _ = ppo.iterate(learner)
    logits, values, _ = ppo.network.step(
        ppo.params(learner),
        jax.vmap(probe.observe)(jnp.arange(4)),
        ppo.network.initial_carry(4),
        None,
    )
    return np.asarray(jax.nn.sigmoid(logits[:, 0])), np.asarray(values)


@pytest.mark.parametrize(("terminated", "value"), [(True, 1), (False, 2)])
def test_a_truncated_episode_is_bootstrapped_and_a_terminated_one_is_not(terminated, value):
    _, values = learn(Probe(lambda state, pressed: (0, 1, terminated, not terminated)))
    assert values[0] == pytest.approx(value, abs=0.05)


@pytest.mark.slow
def test_the_action_comes_to_depend_on_the_observation_even_in_mixed_precision():
    chances, _ = learn(
        Probe(lambda state, pressed: (state, pressed == state, True, False), starts=2),
        CONFIG.model_copy(update={"hidden_sizes": (16, 16), "mixed_precision": True}),
    )
    assert chances[:2] == pytest.approx([0, 1], abs=0.05)


def test_a_delayed_reward_is_discounted_back_to_its_action():
    def rule(state, pressed):
        return jnp.where(state == 0, 1 + pressed, 3), state == 2, state > 0, False

    chances, values = learn(Probe(rule))
    assert chances[0] > 0.95
    assert values[[0, 2]] == pytest.approx([0.5, 1], abs=0.05)


@pytest.mark.slow
def test_one_device_learns_what_two_do(monkeypatch):
    probe = Probe(lambda state, pressed: (state, pressed == state, True, False), starts=2)
    config = CONFIG.model_copy(update={"total_timesteps": 1024})
    on_two, devices = learn(probe, config), jax.devices()
    monkeypatch.setattr(jax, "devices", lambda: devices[:1])
    np.testing.assert_allclose(learn(probe, config), on_two, atol=1e-3)


def test_gae_is_the_weighted_sum_of_errors_within_each_episode():
    rng = np.random.default_rng(0)
    reward, value = rng.normal(size=10), rng.normal(size=11)
    terminated, live = np.arange(10) == 2, ~np.isin(np.arange(10), [3, 7])
    error = reward + 0.9 * ~terminated * value[1:] - value[:-1]
    expected = np.zeros(10)
    for episode in (range(3), range(4, 7), range(8, 10)):
        for t in episode:
            expected[t] = sum((0.9 * 0.8) ** (k - t) * error[k] for k in episode if k >= t)
    found = gae(reward, value[:-1], jnp.float32(value[-1]), 0.9 * ~terminated, live, 0.8)
    np.testing.assert_allclose(found, expected, atol=1e-5)


class Table(Network):
    """A logit and a value for each state."""

    @nn.compact
    def __call__(self, observation, carry, first):
        outputs = nn.Embed(4, 2)(observation["state"])
        return outputs[..., :1], outputs[..., 1], carry


def test_ppo_trains_a_network_that_it_is_given():
    probe = Probe(lambda state, pressed: (state, pressed == state, True, False), starts=2)
    ppo = Ppo(
        probe,
        Table(MultiBernoulli(1)),
        PpoConfig(**CONFIG.model_dump(include={*PpoConfig.model_fields})),
    )
    state = ppo.init()
    for _ in range(CONFIG.iterations):
        state, _ = ppo.iterate(state)
    logits = ppo.params(state)["params"]["Embed_0"]["embedding"][:2, 0]
    assert logits[0] < -1 < 1 < logits[1]


def test_every_epoch_uses_each_row_once_and_differently():
    first, second = np.asarray(minibatch_indices(jax.random.key(0), 96, 2, 4)).reshape(2, -1)
    assert sorted(first) == sorted(second) == list(range(96))
    assert set(first[:24]) != set(second[:24])


def test_one_of_many_is_drawn_at_its_own_rate():
    chances, uniforms = np.array([0.1, 0.2, 0.7]), np.random.default_rng(0).random((20_000, 3))
    drawn = Categorical(3).sample(uniforms, np.log(chances))
    assert np.bincount(drawn) / len(drawn) == pytest.approx(chances, abs=0.01)
