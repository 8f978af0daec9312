"""The whole fight's rules, and measuring its abilities."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from bouts import DRILL, KNOWN, RECORDED, episodes_of, played, with_abilities

from ranni_datasets import add_episodes
from ranni_datasets.selection import all_episodes
from ranni_models.observations.actions import KEYS
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.twin.fitting.abilities import with_measured_abilities
from ranni_models.twin.sim.dodge import StepNoise, reset_dodge, step_dodge
from ranni_models.twin.sim.fight import Abilities, fight_params, reset_fight, step_fight
from ranni_models.twin.step_rate import MoveLengths, TimedMove


def test_with_forward_held_it_is_the_dodge_twin_step_for_step(shipped_twin):
    rules = jax.device_put(
        fight_params(shipped_twin, RECORDED.model_copy(update={"stamina": 10**4}), hard_margin=99)
    )

    far = np.where(np.array(Abilities._fields) == "strike_range_margin", 1000, 0.5)

    def row(states, uniforms):
        pressed = (uniforms[0] < 0.1) & (states[0].hero.held_steps < 2)  # no sprints
        fight, _ = step_dodge(rules.twin, states[0], pressed, StepNoise(*uniforms[1:]))
        keys = jnp.zeros(len(KEYS), bool).at[0].set(True).at[4].set(pressed)
        bout, exchange = step_fight(rules, states[1], keys, StepNoise(*uniforms[1:]))
        both = [jnp.stack([x.cell, x.distances[0], x.damage_taken]) for x in (fight, bout.dodge)]
        return (fight, bout), (*both, exchange.arena_distance)

    def episode(uniforms):
        return jax.lax.scan(row, (reset_dodge(rules.twin), reset_fight(rules, far)), uniforms)[1]

    dodge, whole, edge = jax.jit(jax.vmap(episode))(
        jax.random.uniform(jax.random.key(0), (32, 512, 9))
    )
    assert (
        np.isclose(dodge, whole, atol=0.01).all(axis=(1, 2)).mean() > 0.9
    )  # Rounding may make a few diverge.
    assert np.mean(edge > 0.5) < 0.005


def test_limiting_each_strikes_range_leaves_the_hit_rate_with_forward_held(shipped_twin):
    random = scripted(0.1)
    hits = played(shipped_twin, random, 128, 1024).info.damage_taken > 0
    assert 1000 * hits.mean() == pytest.approx(23.2, rel=0.05)  # as in the real recordings


@pytest.mark.slow
def test_abilities_far_from_the_assumed_ones_are_recovered_from_recordings(shipped_twin):
    game = with_abilities(shipped_twin, KNOWN)
    revision = add_episodes("d", episodes_of(played(game, DRILL, 8, 4096)), message="")
    fitted = with_measured_abilities(shipped_twin, all_episodes(revision))
    measured = dict(fitted.abilities.filter(basis="measured").select("name", "low").iter_rows())
    assert {name: measured.get(name) for name in KNOWN} == pytest.approx(KNOWN, rel=0.08)
    assert set(all_episodes(revision).ids) < set(fitted.card.provenance.fitted_episodes)
    assert set(shipped_twin.abilities["basis"]) == {"assumed"}


@pytest.mark.parametrize("true_hz", [7.65, 9, 10.35])
def test_a_few_real_attacks_give_the_step_rate(shipped_twin, margit, true_hz):
    steps = margit.polars().select("boss_anim_id").head(40_000).collect()
    lengths = MoveLengths(shipped_twin)
    moves = [
        TimedMove(id, count / true_hz)
        for count, id in steps["boss_anim_id"].rle().struct.unnest().rows()
    ]
    moves = [move for move in moves if lengths.informs(move)]
    errors = [
        abs(lengths.step_hz(moves[start : start + 16]) / true_hz - 1) for start in range(0, 800, 16)
    ]
    assert np.mean(errors) < 0.01
    assert max(errors) < 0.04
