"""The level-1 character has the game's damage, and stored characters keep their own."""

import numpy as np
import pytest
from bouts import with_abilities

from ranni_datasets.game.profile import Character, load_character, load_profile
from ranni_models.policies.fight_scripts import fighter
from ranni_models.twin.encoder_params import encoder_params
from ranni_models.twin.fitting.abilities import assumed_abilities
from ranni_models.twin.sim.fight import Abilities, fight_params
from ranni_models.twin.sim.rollout import play_fights

# What a hit did in the recordings, and what the game's formula gives for the Wretch.
WRETCH_DAMAGE = {41: 75, 68: 104, 110: 164, 167: 222, 253: 313, 279: 344}


def test_86_blows_of_49_kill_margit_whatever_the_twin_measured(shipped_twin):
    twin = with_abilities(shipped_twin, {"attack_damage": 120})
    rules = fight_params(twin, load_character("level1", "margit"))
    blind = fighter(encoder_params(twin), twin.step_hz, attack_below=np.inf)
    chunks = [rows for rows, _ in play_fights(rules, blind, 1, 0, 20_000, refill_hp=True)]
    dealt = np.concatenate([rows.info.damage_dealt[rows.valid] for rows in chunks])
    assert dealt[dealt > 0].tolist() == [49] * 85 + [4174 - 85 * 49]


def test_damage_taken_spans_the_games():
    factors = [wretch / recorded for recorded, wretch in WRETCH_DAMAGE.items()]
    span = load_character("level1", "margit").damage_taken_factor
    assert span == pytest.approx((min(factors), max(factors)), abs=0.005)


def test_the_second_phase_starts_below_65_percent_and_hits_no_harder(shipped_twin, workspace):
    profile = load_profile("margit", workspace)
    assert profile.phase2_hp_frac == shipped_twin.card.phase2_hp_frac == 0.65
    assert profile.abilities["phase2_damage_factor"] == (1, 1)
    assert shipped_twin.abilities.rows() == assumed_abilities(profile).rows()


def test_a_character_stored_with_factors_alone_keeps_the_twins_blows(shipped_twin):
    stored = {"hp": 414, "stamina": 96, "damage_dealt_factor": [0.3, 0.4]}
    rules = fight_params(shipped_twin, Character.parse(stored, "The run"))
    spans = Abilities(*rules.ability_spans.T)
    assert [*spans.attack_damage, *spans.damage_dealt_factor] == pytest.approx([220, 340, 0.3, 0.4])
