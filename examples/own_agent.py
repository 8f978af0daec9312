"""Your own policy, network, reward, observation group and twin.

Run it in an empty folder: `python own_agent.py [STEPS]`. It needs no game, as it records
simulated episodes from the shipped twin. So its figures say nothing about the game.
"""

import sys

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import polars as pl

import ranni_datasets
import ranni_models
import ranni_rl
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.twin.record import simulated_episodes


def roll_before_strikes(observation):
    """A policy, from one step's observation to each key's probability. This one is in NumPy."""
    due = np.asarray(observation["strike_forecast"])[2:4].sum() > 0.6
    return {"dodge": due and not np.any(observation["dodge_history"][:5])}


def since_hit(raw, before=1.0):
    """An observation group. `before` is what it gave on the last step, and starts at 1."""
    return jnp.where(raw.was_hit, 0, jnp.minimum(before + 1 / 45, 1))


def no_panic_rolls(step):
    """A reward: the config's own, less a fine for pressing when no strike is forecast."""
    calm = step.observation["strike_forecast"].sum() < 0.1
    return step.reward - 0.1 * step.keys["dodge"] * calm


class Gated(nn.Module):
    """A network. `key_count` and `token_count` are filled in."""

    key_count: int
    token_count: int
    width: int = 48

    @nn.compact
    def __call__(self, observation):
        tokens = nn.Embed(self.token_count, self.width)(observation.tokens).sum(axis=-2)
        hidden = nn.relu(nn.Dense(self.width)(observation.features) + tokens)
        hidden = nn.glu(nn.Dense(2 * self.width)(hidden))
        logits = nn.Dense(self.key_count, kernel_init=nn.initializers.zeros)(hidden)
        return logits, nn.Dense(1)(hidden)


def main(steps=1_500_000):
    episodes = simulated_episodes(ranni_rl.open_twin().twin, scripted(0.1), 100, seed=0)
    recordings = ranni_datasets.add_episodes("example", episodes, message="Random play")
    ranni_models.train_twin(recordings, "twins/fitted", force=True)

    scripted_run = ranni_rl.open_twin("twins/fitted").with_policy(roll_before_strikes)
    ranni_rl.evaluate(scripted_run, recordings).print()

    # A twin is CSV. In this one every strike hurts twice as much.
    strikes = pl.read_csv("twins/fitted/strikes.csv")
    strikes.with_columns(damage=2 * pl.col("damage")).write_csv("twins/fitted/strikes.csv")

    learned = ranni_rl.train(
        None,
        "runs/own",
        {"total_timesteps": steps},
        twin="twins/fitted",
        network=Gated,
        reward=no_panic_rolls,
        observations=[since_hit],
    )
    ranni_rl.evaluate(learned, recordings).print()
    print(ranni_rl.predict(learned, recordings).filter(pl.col("p_dodge") > 0).head(3))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
