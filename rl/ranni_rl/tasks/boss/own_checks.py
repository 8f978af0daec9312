"""Trying a user's own parts, before a run's folder is made for them."""

from typing import Any

import jax
import jax.numpy as jnp

from ranni_datasets.ui.console import note

SAMPLED_STATES = 1024


def try_own_code(run: Any) -> None:
    """Raise what the first rollout would, and point out a group that cannot be learned from."""
    key, config = jax.random.key(0), run.config
    jax.eval_shape(run.network.init_params, key, run.encoder.zeros(run.encoder_params))
    if config.live or not (config.reward_function or config.extra_observations):
        return
    env, no_keys = run.environment(), jnp.zeros(len(run.actions.chosen), bool)
    jax.eval_shape(lambda: env.step(key, env.reset(key), no_keys, jnp.float32(0)))
    starts = jax.jit(jax.vmap(lambda key: env.observe(env.reset(key))))
    seen = jax.device_get(starts(jax.random.split(key, SAMPLED_STATES)))
    for name in config.extra_observations:
        if (seen[name] == seen[name][0]).all():
            note(
                f"{name} never varied in {SAMPLED_STATES:,} states. This twin may lack its inputs."
            )
