"""The maths of PPO (Schulman et al., 2017) and its advantage estimate (GAE, 2016)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ranni_models.nn.observation import Observation
from ranni_rl.ppo.config import PpoConfig
from ranni_rl.ppo.distributions import Distribution


class Batch(NamedTuple):
    observation: Observation
    action: Array
    log_prob: Array
    value: Array
    advantage: Array
    target: Array
    valid: Array
    first: Array


def gae(
    reward: Array, value: Array, last_value: Array, discount: Array, valid: Array, gae_lambda: float
) -> Array:
    """Advantages along the first axis. `discount` is 0 where an episode terminated.

    A row that is not `valid` holds an episode's final observation. Its value is bootstrapped from,
    and its own advantage is 0, so nothing leaks back from the next episode.
    """
    delta = reward + discount * jnp.concatenate([value[1:], last_value[None]]) - value

    def back(later: Array, row: tuple[Array, ...]) -> tuple[Array, Array]:
        delta, discount, valid = row
        advantage = jnp.where(valid, delta + discount * gae_lambda * later, 0)
        return advantage, advantage

    return jax.lax.scan(back, jnp.zeros_like(last_value), (delta, discount, valid), reverse=True)[1]


def ppo_loss(
    distribution: Distribution,
    logits: Array,
    value: Array,
    batch: Batch,
    config: PpoConfig,
    ent_coef: Array,
) -> tuple[Array, dict[str, Array]]:
    """The clipped loss, and its parts and diagnostics. Rows that are not valid count as 0."""
    log_ratio = distribution.log_prob(logits, batch.action) - batch.log_prob
    ratio = jnp.exp(log_ratio)
    clipped = jnp.clip(ratio, 1 - config.clip_eps, 1 + config.clip_eps)
    squared_error = (value - batch.target) ** 2
    if config.clip_vloss:
        near = batch.value + jnp.clip(value - batch.value, -config.clip_eps, config.clip_eps)
        squared_error = jnp.maximum(squared_error, (near - batch.target) ** 2)
    by_row = {
        "policy_loss": -jnp.minimum(ratio * batch.advantage, clipped * batch.advantage),
        "value_loss": squared_error / 2,
        "entropy": distribution.entropy(logits),
        "approx_kl": ratio - 1 - log_ratio,
        "clip_fraction": ratio != clipped,
    }
    means = {name: (values * batch.valid).mean() for name, values in by_row.items()}
    loss = means["policy_loss"] + config.vf_coef * means["value_loss"]
    return loss - ent_coef * means["entropy"], means
