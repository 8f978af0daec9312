"""When each move strikes, and where it reaches.

Each member of the ensemble is a draw from the posterior of a strike's sector. The prior is wide, so
a place where the hero never stood is inside the sector for some members.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import norm

from ranni_models.observations.spatial_tables import FIRST_STAGGER, ROLL, TICK_S
from ranni_models.twin.mechanics.hits import LEAST_ACTIVE_S, best_roll_start
from ranni_models.twin.spatial.fitting.tracks import Tracks
from ranni_models.twin.spatial.params import (
    EDGE_WIDTH,
    MEMBERS,
    NEVER_S,
    Hero,
    Strikes,
    reach_margin,
)

S_PER_M = 1 / np.array([np.inf, 50, 60, 40, 32, 25, 20, 16, 12, 9])  # The first is a weapon's.
SAME_STRIKE_S = 0.12  # Hits with a smaller gap between them are of one strike.
LINGERING_S, USUAL_LINGERING_S = np.arange(0, 0.3, 0.01), 0.06  # after the latest hit
BEYOND_WEAPONS = 9  # A hit from further is taken for a missile's, unless its timing says otherwise.
STRAY_PROB = 0.01  # of a hit from outside the sector, as when a flinch hid a change of move
LEAST_CHANCE = 0.12  # Below this, a strike is taken for such strays.
SWEEPS, MAX_SWINGS, TIMES_TRIED = 4, 200, 3
_GRIDS = {
    "range": np.append(np.arange(1, 8, 0.125), np.geomspace(8, 45, 16)),
    "half_arc": np.radians(np.append(np.arange(10, 180, 7), 200)),
    "centre": np.radians(np.arange(-165, 181, 15)),
    "chance": np.array([0.02, 0.1, 0.25, 0.45, 0.65, 0.85, 0.99]),
}
_LOG_PRIORS = {
    "half_arc": norm.logpdf(_GRIDS["half_arc"], np.radians(70), np.radians(60)),
    "centre": 1.5 * np.cos(_GRIDS["centre"]) + 2 * (_GRIDS["centre"] == 0),
    "chance": np.log([0.01, 0.01, 0.02, 0.03, 0.05, 0.1, 0.78]),
}


class Timing(NamedTuple):
    start_s: float
    end_s: float
    s_per_m: float


def is_exposed(tracks: Tracks, iframes_s: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    run, into_s, known = tracks.actions.at(time_s)
    own_s = iframes_s[tracks.actions.kind[run]]
    return known & ((own_s <= 0) | (into_s > own_s + TICK_S / 2))


def fit_strikes(tracks: Tracks, hero: Hero, rng: np.random.Generator) -> Strikes:
    hits, iframes_s = tracks.hits, hero.iframes_s.max(axis=0)
    strikes, first = [], []
    for move in range(len(tracks.anim_ids)):
        own, into_s, distance = _hits_in(tracks, move)
        timed = hits.stagger[own] >= 0
        first.append(len(strikes))
        for timing in sorted(find_timings(into_s[timed], distance[timed])):
            its = hits_of(tracks, move, timing)
            _, offsets, hit = swings(tracks, move, timing, iframes_s)
            sector = draw_sectors(offsets, hit, timing.s_per_m > 0, rng)
            if sector["chance"].mean() > LEAST_CHANCE:
                passed = passed_through(tracks, move, timing, sector, iframes_s)
                end_s = timing.end_s + draw_lingering_s(passed, sector["chance"], rng)
                strikes.append(sector | {"end_s": end_s} | _describe(tracks, timing, its))
        strikes.append(_never())
    columns = {name: np.stack([x[name] for x in strikes], axis=-1) for name in strikes[0]}
    roll_s = best_roll_start(columns["start_s"], columns["end_s"].mean(axis=0), iframes_s[ROLL])
    return Strikes(first=np.array(first), press_s=roll_s - hero.lag_s.mean(), **columns)


def find_timings(time_s: np.ndarray, distance: np.ndarray) -> list[Timing]:
    """Group one move's hits, greedily. A missile's hits come later the further it flies."""
    timings = []
    while len(time_s):
        thrown_s = time_s - S_PER_M[:, None] * distance
        support = (np.abs(thrown_s[..., None] - thrown_s[:, None]) < 0.03).sum(axis=-1)
        as_missile = np.where(distance > BEYOND_WEAPONS, support + 0.5, support / 1.3 - 2)
        score = np.where(S_PER_M[:, None] > 0, as_missile, support)
        speed, seed = np.unravel_index(score.argmax(), score.shape)
        after_s = thrown_s[speed] - thrown_s[speed, seed]
        inside = np.abs(after_s) < 0.03
        for _ in range(3):  # A strike stays active for a while, and a charge for long.
            low, high = after_s[inside].min(), after_s[inside].max()
            inside = (after_s > low - SAME_STRIKE_S / 2) & (after_s < high + SAME_STRIKE_S)
        start_s, end_s = np.quantile(thrown_s[speed, inside], [0.03, 0.98])
        timings.append(Timing(start_s, max(end_s, start_s + LEAST_ACTIVE_S), S_PER_M[speed]))
        time_s, distance = time_s[~inside], distance[~inside]
    return timings


def _hits_in(tracks: Tracks, move: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their indices, their times in the move, and their distances."""
    hits = tracks.hits
    run, into_s, _ = tracks.moves.at(hits.time_s)
    known = tracks.moves.at(hits.time_s - tracks.step_s * (hits.stagger < 0))[2]
    own = np.flatnonzero(known & (tracks.moves.kind[run] == move))
    return own, into_s[own], tracks.at(tracks.distance, hits.time_s[own])


def hits_of(tracks: Tracks, move: int, timing: Timing) -> np.ndarray:
    own, into_s, distance = _hits_in(tracks, move)
    slack_s = np.where(tracks.hits.stagger[own] < 0, tracks.step_s, TICK_S)
    thrown_s = into_s - timing.s_per_m * distance
    return own[(thrown_s > timing.start_s - slack_s) & (thrown_s < timing.end_s + slack_s)]


def swings(
    tracks: Tracks, move: int, timing: Timing, iframes_s: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of each swing at an exposed hero: when it fell, where the hero was, and whether it hit.

    The places are [swing, time], with NaN at times when the hero was not exposed.
    """
    hit_s = tracks.hits.time_s[hits_of(tracks, move, timing)]
    active_s = np.linspace(TICK_S / 3, timing.end_s - timing.start_s - TICK_S / 2, TIMES_TRIED)
    time_s, exposed = _misses(tracks, move, timing, iframes_s, active_s)
    misses = np.where(exposed, tracks.offset_at(time_s), np.nan)[exposed.any(axis=1)]
    landed = np.repeat(tracks.offset_at(hit_s)[:, None], TIMES_TRIED, axis=1)
    fell_s = np.append(hit_s, time_s[exposed.any(axis=1), 0])
    return fell_s, np.concatenate([landed, misses]), np.arange(len(fell_s)) < len(hit_s)


def _misses(
    tracks: Tracks, move: int, timing: Timing, iframes_s: np.ndarray, after_s: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[swing that missed, `after_s` its start]: the time, and whether the hero was exposed."""
    hit_s = tracks.hits.time_s[hits_of(tracks, move, timing)]
    runs = np.setdiff1d(np.flatnonzero(tracks.moves.kind == move), tracks.moves.at(hit_s)[0])
    thrown_s = tracks.moves.start_s[runs, None] + timing.start_s
    time_s = thrown_s + timing.s_per_m * tracks.at(tracks.distance, thrown_s) + after_s
    return time_s, is_exposed(tracks, iframes_s, time_s) & (time_s < tracks.moves.end_s[runs, None])


def passed_through(
    tracks: Tracks, move: int, timing: Timing, sector: dict[str, np.ndarray], iframes_s: np.ndarray
) -> np.ndarray:
    """[member, `LINGERING_S`]: how many heroes stood in the sector by then, and were not hit."""
    after_s = timing.end_s - timing.start_s + LINGERING_S
    time_s, exposed = _misses(tracks, move, timing, iframes_s, after_s)
    shape = (sector[name][:, None, None] for name in ("range", "half_arc", "centre"))
    inside = exposed & (reach_margin(tracks.offset_at(time_s), *shape) > 2 * EDGE_WIDTH)
    return np.maximum.accumulate(inside, axis=-1).sum(axis=1)


def draw_lingering_s(
    passed: np.ndarray, chance: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """How long a strike outlasts its latest hit. Hits tell little: most land as it starts."""
    spared = np.log1p(-np.minimum(chance, 0.9))[:, None]
    log_posterior = passed * spared - LINGERING_S / USUAL_LINGERING_S
    return LINGERING_S[(log_posterior + rng.gumbel(size=passed.shape)).argmax(axis=1)]


def draw_sectors(
    offsets: np.ndarray, hit: np.ndarray, is_missile: bool, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Gibbs sampling on grids, with a chain for each member."""
    kept = rng.permutation(len(hit))[:MAX_SWINGS]
    middle = np.angle(np.mean(offsets[hit, 0] / np.abs(offsets[hit, 0])))
    first = {"range": np.abs(offsets[hit]).max() + 0.3, "half_arc": 2.0, "centre": middle}
    sector = {name: np.full(MEMBERS, x) for name, x in (first | {"chance": 0.85}).items()}
    offsets, hit = np.nan_to_num(offsets[kept], nan=1e3).astype(np.complex64).T, hit[kept]
    log_range = np.log(_GRIDS["range"])
    range_prior = norm.logpdf(log_range, np.log(25 if is_missile else 4.5), 0.5)
    priors = _LOG_PRIORS | {"range": range_prior + np.log(np.gradient(log_range))}
    for name, grid in [*_GRIDS.items()] * SWEEPS:
        tried = {key: x[:, None] for key, x in sector.items()} | {name: grid[None]}
        *shape, chance = (x[..., None, None].astype(np.float32) for x in tried.values())
        margin = reach_margin(offsets, *shape).max(axis=-2)
        prob = STRAY_PROB + (1 - STRAY_PROB) * chance[..., 0] * expit(margin / EDGE_WIDTH)
        log_posterior = np.log(np.where(hit, prob, 1 - prob)).sum(axis=-1) + priors[name]
        sector[name] = grid[(log_posterior + rng.gumbel(size=log_posterior.shape)).argmax(axis=1)]
    return sector


def _describe(tracks: Tracks, timing: Timing, its: np.ndarray) -> dict:
    damage, stagger = tracks.hits.damage[its], tracks.hits.stagger[its]
    whole = ~tracks.hits.killed[its]
    return {
        "start_s": timing.start_s,
        "s_per_m": timing.s_per_m,
        "damage": damage[whole].mean() if whole.any() else damage.max(),
        "stagger": np.bincount(stagger[stagger >= 0]).argmax(),
        "hits": len(its),
    }


def _never() -> dict[str, Any]:
    times = {"start_s": NEVER_S, "s_per_m": 0.0, "end_s": np.full(MEMBERS, NEVER_S)}
    effects = {"damage": 0.0, "stagger": FIRST_STAGGER, "hits": 0}
    return dict.fromkeys(_GRIDS, np.zeros(MEMBERS)) | times | effects
