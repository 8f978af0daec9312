"""Many episodes of the dodge task in the stand-in, played side by side.

It keeps the stand-in's input lag and stale animation ids, and skips Siphon's protocol, which takes
most of the time. One call of the policy serves every episode.
"""

from itertools import batched

import jax
import numpy as np

from ranni_datasets.game.profile import USUAL_EPISODE_STEPS
from ranni_datasets.ui.console import tracked
from ranni_models.nn.packing import broadcast_batch
from ranni_models.observations.actions import DODGE, DODGE_ACTIONS
from ranni_models.observations.raw import RawObservation
from ranni_models.policies.policy import Policy
from ranni_models.twin.sim.dodge import Trajectory
from ranni_rl.stand_in.clocks import VirtualClock
from ranni_rl.stand_in.faults import Faults
from ranni_rl.stand_in.game.characters import CHARACTERS
from ranni_rl.stand_in.game.loading import load_boss
from ranni_rl.stand_in.game.world import World
from ranni_rl.stand_in.machine import Machine

STEP_HZ, SIDE_BY_SIDE = 9.0, 36
DRAWS = 6  # for each step. It is fixed, so that a new key does not change what a seed gives.


class Fight:
    """Forward is held, HP is refilled, and a hero who leaves the arena is put back."""

    def __init__(self, world: World, seed: int) -> None:
        world.start_fight()
        self.machine = Machine(world, VirtualClock(), 1, Faults(player="absent"), seed)
        self.machine.running = self.machine.game_in_front = True
        self.machine.send_key("W", True)
        self.full_hp, self.safe_place = world.hero.hp, world.hero.position

    def read(self) -> tuple[int, int, float]:
        hero, boss = self.machine.world.ring[0]
        return boss[0], hero[0], abs(self.machine.world.boss.to_hero)

    def step(self, pressed: bool) -> float:
        """The damage taken."""
        self.machine.send_key("LEFT_SHIFT", pressed)
        self.machine.clock.sleep(1 / STEP_HZ)
        with self.machine.now() as world:
            damage, world.hero.hp = self.full_hp - world.hero.hp, self.full_hp
            if world.outline.distance_outside(world.hero.position):
                world.hero.position = self.safe_place
            self.safe_place = world.hero.position
        return damage


def play_stand_in(policy: Policy, seeds: range, boss: str = "margit") -> Trajectory:
    """One new fight for each seed."""
    boss_file, parts = load_boss(boss), []
    params = jax.device_put(policy.params)
    act = jax.jit(jax.vmap(lambda state, seen: policy.step(params, state, RawObservation(*seen))))
    for batch in tracked([*batched(seeds, SIDE_BY_SIDE, strict=False)], "Playing the stand-in"):
        fights = [Fight(World(boss_file, CHARACTERS["recorded"], seed), seed) for seed in batch]
        state, rng = broadcast_batch(policy.initial_state, len(batch)), np.random.default_rng(batch)
        keys = np.zeros((len(batch), len(DODGE_ACTIONS.mask)), bool)
        damage, rows = np.zeros(len(batch), np.float32), []
        for _ in range(USUAL_EPISODE_STEPS):
            boss_ids, hero_ids, distances = zip(*(fight.read() for fight in fights), strict=True)
            seen = np.int32(boss_ids), np.int32(hero_ids), np.float32(distances)
            seen += keys, damage > 0
            state, key_probs = act(state, seen)
            key_probs = np.asarray(key_probs)
            pressed = rng.random((len(batch), DRAWS))[:, DODGE] < key_probs[:, DODGE]
            keys = DODGE_ACTIONS.to_keys(pressed[:, None])
            damage = np.float32([*map(Fight.step, fights, pressed.tolist(), strict=True)])
            rows.append(Trajectory.of(RawObservation(*seen), pressed, key_probs, damage))
        parts.append([np.stack(column, axis=1) for column in zip(*rows, strict=True)])
    return Trajectory(*map(np.concatenate, zip(*parts, strict=True)))
