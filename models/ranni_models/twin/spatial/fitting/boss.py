"""The boss's travel, turning, stance, flinches and second phase."""

import numpy as np

from ranni_models.observations.spatial_tables import CRITICAL, TICK_S
from ranni_models.twin.spatial.fitting.estimates import fit_rates, measured, overlaps
from ranni_models.twin.spatial.fitting.hero import whole_amount
from ranni_models.twin.spatial.fitting.tracks import Tracks
from ranni_models.twin.spatial.params import MEMBERS, THIN_RANGE, Boss

MAX_MOVE_S = 10  # The tables' last tick holds for the rest of a longer one.
TURN_RATES = np.radians([0, 15, 30, 45, 60, 90, 120, 150, 180, 240, 300, 360, 480, 720])
BLOCKED_WEIGHT = 0.02  # of a step on which the hero's body may have stopped the boss
HIDDEN_STRIKE_PROB, DOUBT_LEFT = 0.04, 0.3  # for a step never stood in; what each visit leaves
ENOUGH_VISITS = 3
PHASE_EVIDENCE = 7  # log-odds against a move being kept to low HP by chance


def fit_boss(tracks: Tracks, weights: np.ndarray, exposed: np.ndarray) -> Boss:
    """`weights` is [member, run]. `exposed` marks the rows on which the hero could be hit."""
    ticks = int(min(tracks.moves.length_s.max(), MAX_MOVE_S) / TICK_S) + 8
    flinching = tracks["flinching"] > 0
    is_broken = tracks.moves.kind[tracks.moves.at(tracks.time_s)[0]] == tracks.broken_move
    blows = np.flatnonzero((tracks["damage_dealt"][:-1] > 0) & ~is_broken[1:])
    starts_flinch = flinching & (tracks["boss_anim_time_s"] < 2 * tracks.step_s)
    flinch_ids = tracks["boss_current_anim_id"][flinching]
    return Boss(
        anim_ids=tracks.anim_ids,
        motion=_fit_motion(tracks, weights, ticks),
        hidden_strike_prob=_hidden_strike_probs(tracks, exposed, ticks),
        plays=np.bincount(tracks.moves.kind, minlength=len(tracks.anim_ids)),
        hp=whole_amount(tracks, "boss_hp"),
        contact=tracks.contact,
        flinch_prob=starts_flinch[blows + 1].sum() / max(len(blows), 1),
        flinch_s=measured(tracks["boss_anim_time_s"][flinching], 0, 0.99),
        flinch_anim_id=int(flinch_ids.min()) if len(flinch_ids) else -1,
        phase2_hp_frac=_phase2_hp_frac(tracks),
        **_fit_stance(tracks),
    )


def _fit_motion(tracks: Tracks, weights: np.ndarray, ticks: int) -> np.ndarray:
    run, into_s, known = tracks.moves.at(tracks.time_s)
    span_s, turn = tracks.change(tracks.time_s), tracks.change(tracks.heading)
    whole = known & (tracks.time_s + span_s <= tracks.moves.end_s[run])
    travel = tracks.change(tracks.boss) * np.exp(-1j * (tracks.heading + turn / 2))
    unblocked = np.where(np.roll(tracks.distance, -1) > tracks.contact + 0.1, 1, BLOCKED_WEIGHT)
    # The turn that would have left it facing the hero at the step's end.
    wanted = np.angle(np.roll(tracks.hero - tracks.boss, -1) * np.exp(-1j * tracks.heading))
    errors = np.abs(wanted.clip(*np.multiply.outer([-1, 1], np.outer(TURN_RATES, span_s))) - turn).T
    usual_rate = TURN_RATES[errors[whole & (np.abs(turn) > 0.02)].sum(axis=0).argmin()]
    leaning = 0.003 * np.abs(TURN_RATES - usual_rate)  # where a hero in front shows nothing
    times_s = TICK_S * np.arange(ticks)
    ahead = overlaps(times_s, times_s + tracks.step_s, ticks)
    motion = np.zeros((MEMBERS, len(tracks.anim_ids), ticks, 3))
    for move in range(1, len(tracks.anim_ids)):
        rows = np.flatnonzero(whole & (tracks.moves.kind[run] == move))
        design = overlaps(into_s[rows], (into_s + span_s)[rows], ticks)
        amounts = np.stack([travel[rows].real, travel[rows].imag], axis=-1)
        for member, own in enumerate(weights[:, run[rows]]):
            speeds = fit_rates(design, amounts, own * unblocked[rows])
            rates = TURN_RATES[((design.T * own / TICK_S) @ errors[rows] + leaning).argmin(axis=1)]
            motion[member, move] = ahead @ np.column_stack([speeds, rates])
    return motion


def _hidden_strike_probs(tracks: Tracks, exposed: np.ndarray, ticks: int) -> np.ndarray:
    """A strike can be ruled out only where the hero has stood, best of all near and in front."""
    run, into_s, known = tracks.moves.at(tracks.time_s)
    offset = tracks.offset_at(tracks.time_s)
    rows = known & exposed & (np.abs(offset) < THIN_RANGE + 2)
    worth = np.where(np.abs(offset) < THIN_RANGE - 1, 1, 0.25) / (1 + (offset.real < 0))
    visits = np.zeros((len(tracks.anim_ids), ticks))
    spans = overlaps(into_s[rows] - TICK_S, into_s[rows] + tracks.step_s, ticks) / TICK_S
    np.add.at(visits, tracks.moves.kind[run[rows]], spans * worth[rows, None])
    visits[tracks.broken_move] += ENOUGH_VISITS
    return HIDDEN_STRIKE_PROB * DOUBT_LEFT**visits * (visits < ENOUGH_VISITS)


def _fit_stance(tracks: Tracks) -> dict[str, float]:
    read = np.flatnonzero(~np.isnan(tracks["boss_stance"]))
    stance, time_s = tracks["boss_stance"][read], tracks.time_s[read]
    move, full = tracks.broken_move, stance.max(initial=0)
    blow_s = np.append(-np.inf, tracks.time_s[tracks["damage_dealt"] > 0])
    since_s = time_s - blow_s[blow_s.searchsorted(time_s) - 1]
    rises = np.flatnonzero((np.diff(stance) > 0) & (stance[:-1] > 0) & (np.diff(time_s) < 1))
    rates = (np.diff(stance) / np.diff(time_s))[rises]
    critical_s = tracks.actions.start_s[tracks.actions.kind == CRITICAL]
    holds_s = tracks.moves.end_s[tracks.moves.at(critical_s)[0]] - critical_s
    return {
        "stance": full if move else np.inf,
        "broken_move": move,
        "stance_wait_s": measured(since_s[rises], 0, 0.05),
        "stance_per_s": measured(rates, 0, 0.75),
        "critical_hold_s": measured(holds_s, 0),
    }


def second_phase_moves(tracks: Tracks) -> dict[int, float]:
    """The moves that were only ever made at low HP, each with the most HP that it was made at."""
    hp_frac = tracks["boss_hp_frac"][tracks.row_at(tracks.moves.start_s)]
    found = {}
    for move in np.unique(tracks.moves.kind):
        own = hp_frac[tracks.moves.kind == move]
        chance = (hp_frac <= own.max()).mean()
        if own.max() < 0.9 and (1 - len(own)) * np.log(chance) > PHASE_EVIDENCE:
            found[int(move)] = float(own.max())
    return found


def _phase2_hp_frac(tracks: Tracks) -> float:
    """Just above where most of those moves begin."""
    highest = [*second_phase_moves(tracks).values()]
    return float(np.quantile(highest, 0.75, method="lower")) + 0.01 if highest else 0
