"""A script that plays the part of a person, when one is being recorded. It knows the moves."""

from ranni_rl.stand_in.game.world import World

PRESS_LEAD_S = (0.3, 0.45)  # before a strike
OPENING_S = 1.3  # that an attack needs
ATTACK_DISTANCE = 1.8  # from the boss's body


def wanted_keys(world: World) -> set[str]:
    boss, move = world.boss, world.boss.move
    leads_s = [strike.at_s - boss.move_s for strike in move.strikes] if move else []
    keys = {"W"}
    if any(PRESS_LEAD_S[0] < lead_s <= PRESS_LEAD_S[1] for lead_s in leads_s):
        return keys | {"LEFT_SHIFT"}
    combo_goes_on = move and any(rule.at_s > boss.move_s for rule in move.follow_ups)
    safe = not combo_goes_on and not any(0 < lead_s < OPENING_S for lead_s in leads_s)
    near = abs(boss.to_hero) < boss.file.radius + ATTACK_DISTANCE
    if safe and near and world.hero.stamina > 30 and "P" not in world.keys.down:
        keys.add("P")
    return keys
