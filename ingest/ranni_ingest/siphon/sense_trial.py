"""The doctor's experiment: a short fight in which every sensed value has to show itself."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ranni_datasets.errors import RanniError
from ranni_ingest.attributes import boss_offset, sensed_reads
from ranni_ingest.senses.checks import CHECKED_ATTRIBUTES, check_senses
from ranni_ingest.senses.evidence import Sensed
from ranni_ingest.siphon.game import Game, Sample
from ranni_ingest.siphon.sampler import EVERY_STEP, Sampler

ROUND_STEPS, MAX_ROUNDS = 90, 6
TURN_STEPS, ATTACK_STEP, CIRCLING_STEP = 30, 8, 12  # In each turn: run in, strike, and circle.
MIN_BOSS_HP_SHARE = 0.5  # A boss that is lower is not struck, as a win cannot be undone.
STRIKING_M = 3.5
RETREAT_STEPS, DRINKING_STEPS = 25, 22
FLASK_TRIES, CALM_FLASK_TRIES = (
    10,
    3,
)  # A blow spoils a try, and costs no flask if it comes in time.
COMPARED_READS = ("NpcHp", "HeroAngle", "HeroAnimRing", "NpcAnimRing", "NpcRotation")
MISSING_HP = 10  # for a flask to heal


class Trial(NamedTuple):
    frozen: list[str]  # needed attributes that never changed, as when a patch has moved them
    sensed: dict[str, Sensed]


def try_senses(game: Game) -> Trial:
    """Circle the boss and strike it until all is proved or the time is up. Then drink a flask."""
    game.rules = game.rules.model_copy(update={"refund_player_hp": True, "teleport": True})
    game.sampler = Sampler(game.link, game.period_s, game.identify_boss(), COMPARED_READS)
    samples = [game.begin(max_steps=10 * ROUND_STEPS * MAX_ROUNDS)]
    awaited = [x for x, name in CHECKED_ATTRIBUTES.items() if game.link.defines(name)]
    awaited = [x for x in awaited if x != "flasks" and (x != "stance" or _can(game, "attack"))]
    for step in range(ROUND_STEPS * MAX_ROUNDS):
        if samples[-1].outcome:
            break
        samples.append(game.step(_fight_actions(game, step)))
        if (step + 1) % ROUND_STEPS == 0:
            trial = _judge(game, samples)
            if not trial.frozen and all(trial.sensed[x].columns for x in awaited):
                break
    trial = _judge(game, samples)
    if not samples[-1].outcome:
        trial.sensed["flasks"] = _try_flask(game)
    game.keyboard.hold(())
    return trial


def _judge(game: Game, samples: list[Sample]) -> Trial:
    time_s = np.array([sample.clock_s for sample in samples]) * game.speed
    sensed = check_senses(sensed_reads([sample.values for sample in samples]), time_s)
    # A boss may stand its ground. If it was seen to face the hero, its position is right.
    steady = ("HeroHp", "NpcGlobalPos") if sensed["boss's facing"].columns else ("HeroHp",)
    seen = {name: {x.values[name] for x in samples if name in x.values} for name in EVERY_STEP}
    frozen = [name for name, x in seen.items() if len(x) < 2 and not name.startswith(steady)]
    return Trial(frozen, sensed)


def _fight_actions(game: Game, step: int) -> list[str]:
    latest, (turn, step_in_turn) = game.sampler.latest, divmod(step, TURN_STEPS)
    distance_m, side = math.hypot(*boss_offset(latest)[:2]), ("move_left", "move_right")[turn % 2]
    if step_in_turn >= CIRCLING_STEP and distance_m < 2 * STRIKING_M and _can(game, side):
        return [side]
    healthy = latest.get("NpcHp", 0) > MIN_BOSS_HP_SHARE * latest.get("NpcMaxHp", math.inf)
    strikes = step_in_turn == ATTACK_STEP and healthy and distance_m < STRIKING_M
    return ["move_forward", "attack"] if strikes and _can(game, "attack") else ["move_forward"]


def _try_flask(game: Game) -> Sensed:
    """Back away and drink, with HP held just short of full so that the heal shows."""
    if not _can(game, "use_item"):
        return Sensed({}, "no key is bound to use_item")
    game.rules = game.rules.model_copy(update={"refund_player_hp": False})
    calm_tries = 0
    for _ in range(FLASK_TRIES):
        samples = _retreat_and_drink(game)
        if samples[-1].outcome:
            return Sensed({}, "the fight ended")
        sensed = _judge(game, samples).sensed["flasks"]
        calm_tries += not any(sample.damage_taken for sample in samples[1:])
        if sensed.columns or calm_tries == CALM_FLASK_TRIES:
            return sensed
    return Sensed({}, "the boss struck during most tries, so run this again")


def _retreat_and_drink(game: Game) -> list[Sample]:
    samples, short_hp = list[Sample](), game.sampler.latest.get("HeroMaxHp", 0) - MISSING_HP
    for step in range(RETREAT_STEPS + DRINKING_STEPS):
        if step == 0 or samples[-1].damage_taken:
            game.link.write("HeroHp", short_hp)
        samples.append(game.step(["move_back", *["use_item"] * (step == RETREAT_STEPS)]))
        if samples[-1].outcome:
            break
    return samples


def _can(game: Game, action: str) -> bool:
    with suppress(RanniError):
        return bool(game.keyboard.key(action))
    return False
