"""The hero's timing, travel, stamina, blows and flasks. The profile's frame data is the prior."""

from typing import Any

import numpy as np

from ranni_datasets.game.profile import HERO_ACTIONS, HeroAction, Profile
from ranni_models.observations.actions import ATTACK, BACK, FORWARD, LEFT, RIGHT
from ranni_models.observations.spatial_tables import (
    BACKSTEP,
    CRITICAL,
    FIRST_STAGGER,
    FLASK,
    FREE,
    ROLL,
    SWING,
    TICK_S,
)
from ranni_models.twin.spatial.fitting.estimates import fit_rates, measured, overlaps
from ranni_models.twin.spatial.fitting.tracks import Tracks
from ranni_models.twin.spatial.params import MEMBERS, Hero

TRAVEL_TICKS = 36
EARLIEST = 0.15  # Buffered presses pile up at the first moment allowed, so this quantile finds it.
USUAL_LAG_S, USUAL_BUFFER_S = 0.1, 0.25
USUAL_FLASKS, USUAL_FLASK_HP = 3, 250  # those of a new character
LAG_DOUBT_S, IFRAME_DOUBT_S = 0.015, 0.025  # how far the ensemble's members differ
CLEAR = 0.3  # beyond contact, where neither body can have stopped the other


def fit_hero(tracks: Tracks, profile: Profile, rng: np.random.Generator) -> Hero:
    priors, runs = _priors(profile), tracks.actions
    by_action = [_fit_action(tracks, action, prior) for action, prior in enumerate(priors)]
    fields: dict[str, Any] = {x: np.array([own[x] for own in by_action]) for x in by_action[0]}
    fields["iframes_s"] = fields["iframes_s"] - rng.uniform(0, IFRAME_DOUBT_S, (MEMBERS, 1))
    for name in ("damage", "stance_damage"):
        fields[name][CRITICAL] = fields[name][CRITICAL] or fields[name][SWING]
    lag_s, jitter_s, buffer_s = _fit_input(tracks)
    run, _, _ = runs.at(tracks.time_s)
    runs_on = (runs.kind[run] == FREE) & (tracks.change(run) == 0) & _is_clear(tracks)
    steady = runs_on & (_held_direction(tracks) != 0) & (np.roll(_held_direction(tracks), 1) != 0)
    speeds = np.abs(tracks.change(tracks.hero)) / tracks.change(tracks.time_s)
    gains = tracks.change(tracks["hero_stamina"]) / tracks.change(tracks.time_s)
    regains = gains[(gains > 0) & (np.roll(gains, 1) > 0) & (np.roll(gains, -1) > 0)]
    usual = {name: float(np.mean(span)) for name, span in profile.abilities.items()}
    return Hero(
        **fields,
        **_fit_roll_directions(tracks, fields["travelled"][ROLL], lag_s),
        **_fit_flasks(tracks, fields["effect_s"][FLASK]),
        lag_s=lag_s + LAG_DOUBT_S * np.linspace(-1, 1, MEMBERS),
        jitter_s=jitter_s,
        buffer_s=buffer_s,
        run_speed=measured(speeds[steady], usual["run_speed"]),
        stamina_per_s=measured(regains, usual["stamina_per_s"]),
        reach=_fit_reach(tracks, fields["effect_s"][SWING]),
        hp=whole_amount(tracks, "hero_hp"),
        stamina=whole_amount(tracks, "hero_stamina"),
    )


def whole_amount(tracks: Tracks, column: str) -> float:
    share = tracks[f"{column}_frac"]
    return float(np.nanmedian(tracks[column][share > 0] / share[share > 0]).round())


def _priors(profile: Profile) -> list[HeroAction]:
    ids = ((profile.hero.run_anim_id,) * 2,)
    free = HeroAction.model_construct(anim_ids=ids, length_s=0, roll_s=0, attack_s=0)
    staggers = [
        HeroAction(
            anim_ids=x.anim_ids,
            length_s=x.lock_s,
            roll_s=x.lock_s,
            attack_s=10,
            iframes_s=10 * (name == "knockdown"),
            travel=1,
        )
        for name, x in profile.hero.staggers.items()
    ]
    return [free, *(profile.hero_actions[name] for name in HERO_ACTIONS), *staggers]


def _fit_action(tracks: Tracks, action: int, prior: HeroAction) -> dict[str, Any]:
    runs = tracks.actions
    own = (runs.kind == action) & (action != FREE)
    # A stagger that follows another can be left sooner. The twin never allows that.
    alone = own & ((np.roll(runs.kind, 1) < FIRST_STAGGER) | (action < FIRST_STAGGER))

    def lengths_s(*next_actions: int) -> np.ndarray:
        return runs.length_s[alone & np.isin(runs.next_kind, next_actions)]

    length_s = measured(lengths_s(FREE), prior.length_s)
    struck_s = runs.length_s[own & (runs.next_kind >= FIRST_STAGGER)]
    run, into_s, _ = runs.at(tracks.time_s)
    during, middle_s = own[run], into_s + tracks.step_s / 2
    blows = during & (tracks["damage_dealt"] > 0) & (into_s > prior.effect_s / 2)
    stance_falls = -tracks.change(tracks["boss_stance"])[blows]
    return {
        "anim_id": prior.anim_ids[0][0],
        "length_s": length_s,
        "roll_s": min(measured(lengths_s(ROLL, BACKSTEP), prior.roll_s, EARLIEST), length_s),
        "attack_s": min(measured(lengths_s(SWING), prior.attack_s, EARLIEST), length_s),
        "iframes_s": min(measured(struck_s, np.inf, 0.05), prior.iframes_s, length_s),
        "effect_s": measured(middle_s[blows], prior.effect_s) if prior.effect_s else 0,
        "damage": measured(tracks["damage_dealt"][blows], 0) if prior.effect_s else 0,
        "stance_damage": measured(stance_falls, _usual_stance_fall(tracks) * (action == SWING)),
        "travelled": _fit_travel(tracks, during & (tracks.change(run) == 0), into_s, prior),
        **_fit_stamina(tracks, own, prior),
    }


def _usual_stance_fall(tracks: Tracks) -> float:
    """Stance is read only now and then, and at each blow."""
    stance = tracks["boss_stance"]
    falls = -np.diff(stance[~np.isnan(stance)])
    return measured(falls[falls > 0], 0)


def _is_clear(tracks: Tracks) -> np.ndarray:
    return np.minimum(tracks.distance, np.roll(tracks.distance, -1)) > tracks.contact + CLEAR


def _fit_travel(tracks: Tracks, rows: np.ndarray, into_s: np.ndarray, prior: HeroAction) -> Any:
    rows = rows & _is_clear(tracks)
    times_s = TICK_S * np.arange(TRAVEL_TICKS + 1)
    if rows.sum() < TRAVEL_TICKS:
        return prior.travel * np.minimum(times_s / min(max(prior.length_s, TICK_S), 0.6), 1)
    design = overlaps(into_s[rows], (into_s + tracks.change(tracks.time_s))[rows], TRAVEL_TICKS)
    speeds = fit_rates(design, np.abs(tracks.change(tracks.hero))[rows], np.ones(rows.sum()))
    return np.append(0, TICK_S * speeds.clip(0).cumsum())


def _fit_stamina(tracks: Tracks, own: np.ndarray, prior: HeroAction) -> dict[str, float]:
    if not prior.stamina:
        return {"stamina_cost": 0, "rest_s": 0}
    stamina, start_s = tracks["hero_stamina"], tracks.actions.start_s[own]
    before = tracks.row_at(start_s)
    after = np.minimum(before + 2, len(stamina) - 1)
    steady = stamina[before] == stamina[before - 1]
    change = tracks.change(stamina)
    rises = np.flatnonzero((change > 0) & (np.roll(change, 1) <= 0))
    spends = np.append(np.flatnonzero(change < 0), [len(change)] * 2)
    rise = np.append(rises, len(change) - 1)[rises.searchsorted(after)]
    undisturbed = rise < spends[spends.searchsorted(after)]
    rests_s = tracks.time_s[rise] + tracks.step_s / 2 - start_s
    return {
        "stamina_cost": measured((stamina[before] - stamina[after])[steady], prior.stamina),
        "rest_s": measured(rests_s[undisturbed], prior.rest_s),
    }


def _fit_input(tracks: Tracks) -> tuple[float, float, float]:
    """The lag from a read until the game acts, half its spread, and how long a press is kept."""
    runs, attack = tracks.actions, tracks.keys[:, ATTACK]
    send_s = measured(tracks["key_delay_s"], 0)
    released_s = tracks.time_s + tracks["release_delay_s"] - send_s
    presses_s = {
        SWING: tracks.time_s[attack & ~np.roll(attack, 1)],
        ROLL: released_s[~np.isnan(released_s)],
    }
    waits_s = np.full(len(runs.kind), np.inf)
    for action, own_s in presses_s.items():
        start_s, own_s = runs.start_s[runs.kind == action], np.append(-np.inf, own_s)
        latest = own_s.searchsorted(start_s - send_s - TICK_S) - 1
        waits_s[runs.kind == action] = start_s - own_s[latest]
    at_once = (np.roll(runs.kind, 1) == FREE) & (waits_s < 3 * tracks.step_s)
    low, lag_s, high = (measured(waits_s[at_once], USUAL_LAG_S, x) for x in (0.25, 0.5, 0.75))
    kept_s = waits_s[(waits_s > high + TICK_S) & (waits_s < 1)] - lag_s
    return lag_s, high - low, measured(kept_s, USUAL_BUFFER_S, 0.95)


def _held_direction(tracks: Tracks) -> np.ndarray:
    """1 is towards the boss, and 1j to the left."""
    return tracks.keys[:, [FORWARD, BACK, LEFT, RIGHT]] @ np.array([1, -1, 1j, -1j])


def _fit_roll_directions(tracks: Tracks, travelled: np.ndarray, lag_s: float) -> dict[str, Any]:
    """How far each kind of roll goes and how much it veers, from its first part."""
    early_s, runs = 9 * TICK_S, tracks.actions
    start_s = runs.start_s[(runs.kind == ROLL) & (runs.length_s > 2 * early_s)]
    held = _held_direction(tracks)[tracks.row_at(start_s - lag_s)]
    to_boss = tracks.at(tracks.boss - tracks.hero, start_s)
    moved = tracks.at(tracks.hero, start_s + early_s) - tracks.at(tracks.hero, start_s)
    side = 1 - np.sign(held.real)
    clear = (held != 0) & ((side > 0) | (np.abs(to_boss) > tracks.contact + travelled[9]))
    veers = np.abs(np.angle(moved * np.conj(to_boss * held)))
    kinds = [clear & (side == x) for x in range(3)]
    usual = measured(np.abs(moved[clear]), 1)
    return {
        "roll_scale": np.array([measured(np.abs(moved[x]), usual) / usual for x in kinds]),
        "roll_scatter": np.array([measured(veers[x], 0.3, 0.68) for x in kinds]),
    }


def _fit_reach(tracks: Tracks, effect_s: float) -> float:
    """The distance that best parts the swings that landed from those that did not."""
    runs = tracks.actions
    blow_s = runs.start_s[(runs.kind == SWING) & (runs.length_s > effect_s + TICK_S)] + effect_s
    blows = np.append(0, (tracks["damage_dealt"] > 0).cumsum())
    landed = blows[tracks.row_at(blow_s + 0.2) + 1] > blows[tracks.row_at(blow_s - 0.15)]
    distance = tracks.at(tracks.distance, blow_s)
    if not landed.any():
        return 0
    order = distance.argsort()
    return float(distance[order][np.where(landed[order], 1, -1).cumsum().argmax()])


def _fit_flasks(tracks: Tracks, heal_s: float) -> dict[str, float]:
    runs, hp = tracks.actions, tracks["hero_hp"]
    start_s = runs.start_s[(runs.kind == FLASK) & (runs.length_s > heal_s + 3 * tracks.step_s)]
    before, after = (tracks.row_at(start_s + heal_s + x * tracks.step_s) for x in (-1, 2))
    episode = tracks.rows["episode_id"].rle_id().to_numpy()[before]
    earlier = np.arange(len(episode)) - episode.searchsorted(episode)
    gain, stays_hurt = hp[after] - hp[before], tracks["hero_hp_frac"][after] < 1
    empty = stays_hurt & (gain == 0)
    fewest = earlier[gain > 0].max(initial=-1) + 1
    return {
        "flasks": max(int(fewest), int(earlier[empty].min()) if empty.any() else USUAL_FLASKS),
        "flask_hp": measured(gain[stays_hurt & (gain > 0)], USUAL_FLASK_HP),
    }
