"""A workspace's profile changes what it names, and nothing else."""

from pathlib import Path

import pytest

from ranni_datasets import RanniError
from ranni_datasets.game.profile import load_profile


def profile_from(text):
    Path("profiles").mkdir(exist_ok=True)
    Path("profiles/margit.yaml").write_text(text)
    return load_profile("margit", Path()).model_dump()


@pytest.mark.parametrize(
    ("text", "place", "value"),
    [
        ("abilities: {run_speed: [1, 2]}", ("abilities", "run_speed"), (1, 2)),
        ("hero: {roll_s: 0.9}", ("hero", "roll_s"), 0.9),
        ("hero: {staggers: {small: {lock_s: 2}}}", ("hero", "staggers", "small", "lock_s"), 2),
        ("characters: {level1: {hp: 500}}", ("characters", "level1", "hp"), 500),
        ("menu_keys: {load: [E]}", ("menu_keys", "load"), ("E",)),
        ("entrance: {turn_mouse: 5}", ("entrance", "turn_mouse"), 5),
        ("expert_roll_s: {2003000: [2]}", ("expert_roll_s", 2003000), (2,)),
        ("move_names: {2003000: Poke}", ("move_names", 2003000), "Poke"),
        ("keybinds: {Q: parry}", ("keybinds", "Q"), "parry"),
        ("entrance: null", ("entrance",), None),
        ("abilities:\nphase2_hp_frac: 0.1", ("phase2_hp_frac",), 0.1),
    ],
)
def test_one_entry_leaves_its_neighbours(text, place, value):
    group = expected = profile_from("")
    for key in place[:-1]:
        group = group[key]
    group[place[-1]] = value
    assert profile_from(text) == expected


def test_a_rebound_action_loses_its_old_keys_and_null_unbinds_one():
    expected = profile_from("")["keybinds"] | {"space": "dodge"}
    del expected["LEFT_SHIFT"], expected["BUTTON5"], expected["C"], expected["SPACE"]
    assert profile_from("keybinds: {space: dodge, c: null}")["keybinds"] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("abilities: {run_sped: [1, 2]}", "Did you mean run_speed"),
        ("abilities: {run_speed: }", "abilities.run_speed is empty"),
        ("abilities: {run_speed: [2, 1]}", "lowest, highest"),
        ("abilities: 3", "abilities"),
        ("characters: {mine: {hp: 5}}", "mine.stamina"),
    ],
)
def test_a_mistake_is_blamed_on_the_profile(text, cause):
    with pytest.raises(RanniError, match=f"margit.yaml: .*{cause}"):
        profile_from(text)
