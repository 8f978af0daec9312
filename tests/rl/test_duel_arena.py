"""The arena, against a plain Python one and against the timings that flatten ring was run for."""

from functools import cache, partial

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_duel import Game

from ranni_datasets import RanniError
from ranni_models.xla import KEEP_BARRIERS
from ranni_rl.duel.arena import Duel, Fighter, reset_duel, step_duel, varied_start
from ranni_rl.duel.fitness import MIN_WALK, Fitness
from ranni_rl.duel.observations import observe_duel
from ranni_rl.duel.rules import SIDES, Rules

RULES = Rules(margit_throws=True)
GAMES, TICKS = 40, 400


@cache
def program():
    def run(starts, presses):
        def step(duel, press):
            after = step_duel(RULES, duel, *press)
            return after, (after, [observe_duel(RULES, after, side) for side in SIDES])

        return jax.lax.scan(step, reset_duel(RULES, starts), presses)[1]

    return jax.jit(run, compiler_options=KEEP_BARRIERS)


def hold(start, tarnished=(), margit=(), tarnished_from=0):
    """Row t is the state after tick t, with the same buttons held throughout."""
    presses = np.zeros((TICKS, 2, GAMES), np.int32)
    for place, names in enumerate((tarnished, margit)):
        presses[:, place] = sum(1 << RULES.buttons(SIDES[place]).index(name) for name in names)
    presses[:tarnished_from, 0] = 0
    duels, _ = program()(np.tile(np.float32(start)[:, None], GAMES), presses)
    return jax.tree.map(lambda x: np.asarray(x)[:, 0], duels)


def wounds(fighter, full):
    lost = -np.diff(fighter.health, prepend=full)
    return [(int(at), int(lost[at])) for at in np.flatnonzero(lost)]


def test_random_games_equal_the_plain_ones_exactly():
    rng = np.random.default_rng(0)
    starts = varied_start(RULES, rng.random((6, GAMES), np.float32))
    starts[3:5, 8:] = (starts[:2, 8:] + rng.integers(-90, 90, (2, GAMES - 8))).clip(200, 1000)
    down = rng.random((TICKS, 2, GAMES, 10)) < [*[0.4] * 6, 0.03, 0.1, 0.1, 0.1]
    presses = (down << np.arange(10)).sum(axis=-1, dtype=np.int32) & [[255], [1023]]
    duels, senses = jax.device_get(program()(starts, presses.astype(np.int32)))
    senses, games = np.array(senses), [Game.begin(RULES, start) for start in starts.T]
    ours = np.array([duels.fighter(side)[:4] for side in SIDES])
    for column, game in enumerate(games):
        for at in range(TICKS):
            if not game.over:
                pressed = zip(map(RULES.buttons, SIDES), down[at, :, column], strict=True)
                game.tick(*({x for x, on in zip(*pair, strict=False) if on} for pair in pressed))
            plain = [[x.x, x.y, x.angle, x.health] for x in (game.tarnished, game.margit)]
            assert ours[..., at, column].tolist() == plain, (column, at)
            if at % 25 == 0:
                expected = [game.sense(side) for side in SIDES]
                np.testing.assert_allclose(senses[..., at, column], expected, atol=2e-4)
        assert (duels.fell[-1, column], duels.ticks[-1, column]) == (game.fell, game.ticks)
    assert 0 < sum(game.fell for game in games) < GAMES
    assert sum(game.margit.health < 300 for game in games) > GAMES / 4


@pytest.mark.parametrize(
    ("button", "foe_at", "first", "period", "damage"),
    [
        ("slash", (0, 150), 7, 16, 8),
        ("reverse_slash", (0, -150), 4, 11, 5),
        ("dagger", (500, 0), 10, 6, 3),
    ],
)
def test_margits_blows_keep_their_lead_period_and_damage(button, foe_at, first, period, damage):
    duels = hold([1000 + foe_at[0], 600 + foe_at[1], 0, 1000, 600, 0], margit=[button])
    assert wounds(duels.tarnished, 100)[:3] == [(first + n * period, damage) for n in range(3)]


@pytest.mark.parametrize("angle", [0, 90, 180, -90])
def test_reach_is_the_same_in_every_direction(angle):
    def hits(gap):
        dx, dy = gap * np.round([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
        return wounds(hold([1000, 600, angle, 1000 + dx, 600 + dy, 0], ["attack"]).margit, 300)

    assert hits(139)[:2] == [(4, 5), (15, 5)] and hits(145) == []


def test_a_dodge_snaps_to_its_direction_and_passes_through_a_slash():
    duels = hold([1000, 600, 90, 1000, 600, 0], ["dodge", "left", "turn_left"], ["slash"])
    assert (duels.tarnished.x[25], duels.tarnished.angle[25]) == (1000 + 5 + 187.5, 0)
    assert duels.tarnished.health[24] == 100
    assert hold([1100, 600, 90, 1000, 600, 0], [], ["slash"]).tarnished.health[24] == 92


def test_only_the_tarnished_falls_and_walls_stop_both():
    start = [600, 600, 0, 1200, 600, 180]
    strafing = hold(start, ["left"], ["left"])
    assert (strafing.ticks[-1], strafing.fell[-1], strafing.margit.y[-1]) == (91, True, 1000)
    backing = hold(start, ["back"], ["back"])
    assert (backing.tarnished.x[-1], backing.margit.x[-1], backing.fell[-1]) == (200, 1800, False)


def ending(health, foe_health, walked, approached, fell, ticks):
    fighter = partial(Fighter, 0, 0, 0, action=0, lock_ticks=0, landed=0)
    me, foe = (
        fighter(np.float32(x), walked=np.float32(walked), approached=np.float32(approached))
        for x in (0 if fell else health, foe_health)
    )
    return sum(
        Fitness().terms(RULES, Duel(me, foe, (), np.bool_(fell), ticks), "tarnished").values()
    )


FIGHTS = st.tuples(
    st.integers(0, 100), st.integers(0, 300), st.floats(-5e3, 5e3), st.integers(1, 1000)
)


@given(FIGHTS, FIGHTS, FIGHTS)
def test_the_best_standing_still_or_fall_is_worse_than_the_worst_fight(fought, stood, jumped):
    fighting = ending(*fought[:2], MIN_WALK, fought[2], False, fought[3])
    assert fighting > ending(*stood[:2], MIN_WALK - 1, stood[2], False, stood[3])
    assert fighting > ending(*jumped[:2], 5000, jumped[2], True, jumped[3])


def test_rules_change_key_by_key_and_nonsense_is_refused():
    rules = Rules.parse({"slash": {"damage": 4}, "margit.health": 50}, "rules")
    assert (rules.slash.damage, rules.slash.reach, rules.margit.health) == (4, 120, 50)
    for changes, cause in [
        ({"slash.lead_ticks": 40}, "the blow never comes"),
        ({"width": 900}, "each start"),
        ({"slash.damge": 1}, "slash.damge"),
        ({"margit_throws": True, "dagger.active_ticks": 900}, "daggers"),
    ]:
        with pytest.raises(RanniError, match=cause):
            Rules.parse(changes, "rules")
    with pytest.raises(RanniError, match="giving up would pay"):
        Fitness.parse({"fall": 1}, "fitness")
