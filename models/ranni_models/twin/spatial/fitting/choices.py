"""What the boss does next: a multinomial logit at each moment when a move was seen to end.

Distance, bearing and the time since each move enter as sums of steps, so the penalty on each step
keeps the odds flat wherever the recordings do not show a threshold.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from ranni_models.observations.spatial_tables import FLASK
from ranni_models.twin.spatial.fitting.boss import second_phase_moves
from ranni_models.twin.spatial.fitting.tracks import SAME_TIME_S, Runs, Tracks
from ranni_models.twin.spatial.params import (
    BEARING_KNOTS,
    COOLDOWN_KNOTS_S,
    DISTANCE_KNOTS,
    NEVER_S,
    Boss,
    Choices,
    bins,
)

IMPOSSIBLE = -30.0
UNSEEN_OPENERS = 1.0  # imagined plays, shared among the openers, wherever a move usually ends
ITERATIONS = 40


class Term(NamedTuple):
    """Log-odds for each owner and bin."""

    owner: np.ndarray  # [option]
    owner_count: int
    bin: np.ndarray  # [option]
    basis: np.ndarray  # [bin, weight], scaled to the prior's standard deviation


def fit_choices(tracks: Tracks, boss: Boss, weights: np.ndarray) -> Choices:
    """`weights` is [member, run]."""
    runs, count = _without_breaks(tracks.moves, boss.broken_move), len(tracks.anim_ids)
    move_of, time_s = decision_points(runs, count, tracks.step_s)
    run, decision, chosen = _decisions_met(runs, move_of, time_s)
    base = _usual_log_odds(decision, chosen, move_of, count)
    at_s = runs.start_s[run] + time_s[decision]
    in_phase2 = tracks["boss_hp_frac"][tracks.row_at(at_s)] < boss.phase2_hp_frac
    kept_back = np.isin(np.arange(count), [*second_phase_moves(tracks)]) * IMPOSSIBLE
    offsets = base[decision] + np.outer(~in_phase2, kept_back)
    offsets[np.arange(len(run)), chosen] = base[decision, chosen]
    row, option = np.nonzero(offsets > IMPOSSIBLE / 2)
    drinks = tracks.actions.kind[tracks.actions.at(at_s)[0]] == FLASK
    distance, bearing = (x[row] for x in bins(tracks.offset_at(at_s)))
    since_s = _since_last_s(runs, option, at_s[row] - SAME_TIME_S * 4)
    by_distance, by_bearing = np.tri(len(DISTANCE_KNOTS) + 1), _bearing_basis()
    pair = move_of[decision[row]] * count + option
    terms = [
        Term(decision[row] * count + option, base.size, 0 * row, np.ones((1, 1))),
        Term(pair, count**2, distance, by_distance),
        Term(pair, count**2, bearing, by_bearing),
        Term(option, count, distance, by_distance),
        Term(option, count, bearing, by_bearing),
        Term(option, count, (since_s[:, None] > COOLDOWN_KNOTS_S).sum(axis=1), 1.5 * np.tri(8)),
        Term(
            option, count, (in_phase2 + 2 * drinks)[row], np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
        ),
    ]
    fits = _fit_logits(terms, offsets[row, option], row, option == chosen[row], weights[:, run])
    bias, own_distance, own_bearing, any_distance, any_bearing, cooldown, context = fits

    def by_move(own: np.ndarray, shared: np.ndarray) -> np.ndarray:
        return (own.reshape(len(own), count, count, -1) + shared[:, None]).swapaxes(2, 3)

    return Choices(
        upcoming=move_of.searchsorted(np.arange(count)),
        time_s=time_s,
        base=base + bias.reshape(-1, *base.shape) + cooldown[:, None, :, 0],
        distance=by_move(own_distance, any_distance),
        bearing=by_move(own_bearing, any_bearing),
        cooldown=np.diff(cooldown, axis=2).swapaxes(1, 2),
        context=context.swapaxes(1, 2) + np.outer([1, 0, 1, 0], kept_back),
    )


def decision_points(runs: Runs, count: int, step_s: float) -> tuple[np.ndarray, np.ndarray]:
    """The moves and times, in order. The commonest come first, and no two are within a step."""
    points = []
    for move in range(1, count):
        own = runs.kind == move
        left_s, found_s = runs.length_s[own & runs.ended], []
        while len(left_s):
            near = np.abs(left_s[:, None] - left_s) < SAME_TIME_S
            found_s.append(left_s[near.sum(axis=1).argmax()])
            left_s = left_s[np.abs(left_s - found_s[-1]) > step_s]
        if (longest_s := runs.length_s[own].max()) > max(found_s, default=-np.inf) + step_s:
            found_s.append(longest_s)
        points += [(move, x) for x in sorted(found_s)]
    moves, times_s = zip(*points, strict=True)
    return np.array(moves), np.array(times_s)


def _without_breaks(runs: Runs, broken_move: int) -> Runs:
    """A broken stance is the hero's doing, and no choice. Its own length is the usual one."""
    broken = (runs.kind == broken_move) & runs.ended
    usual_s = np.quantile(runs.length_s[broken], 0.25) if broken.any() else 0
    return runs._replace(
        ended=runs.ended & (runs.next_kind != broken_move),
        end_s=np.where(broken, runs.start_s + usual_s, runs.end_s),
    )


def _decisions_met(runs: Runs, move_of: np.ndarray, time_s: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each run, decision and choice. A run ends at the decision that is nearest to its end."""
    own = runs.kind[:, None] == move_of
    last = np.where(own, np.abs(runs.length_s[:, None] - time_s), np.inf).argmin(axis=1)
    ends = runs.ended[:, None] & (np.arange(len(time_s)) == last[:, None])
    passed = np.where(
        runs.ended[:, None],
        np.arange(len(time_s)) < last[:, None],
        (time_s < runs.length_s[:, None]) & (np.diff(move_of, append=0) == 0),
    )
    run, decision = np.nonzero(own & (ends | passed))
    return run, decision, np.where(ends[run, decision], runs.next_kind[run], 0)


def _usual_log_odds(
    decision: np.ndarray, chosen: np.ndarray, move_of: np.ndarray, count: int
) -> np.ndarray:
    counts = np.zeros((len(move_of), count))
    np.add.at(counts, (decision, chosen), 1)
    is_last = np.diff(move_of, append=0) != 0
    openers = counts[is_last].sum(axis=0)
    counts += np.outer(is_last, UNSEEN_OPENERS * openers / openers.sum())
    counts[:, 0] = np.where(is_last, 0, counts[:, 0] + 0.5)
    return np.where(counts > 0, np.log(counts.clip(1e-4)), IMPOSSIBLE * 3)


def _since_last_s(runs: Runs, move: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    since_s = np.full(len(move), NEVER_S)
    for index in np.unique(move):
        started_s = np.append(-np.inf, runs.start_s[runs.kind == index])
        own_s = time_s[move == index]
        since_s[move == index] = own_s - started_s[started_s.searchsorted(own_s) - 1]
    return since_s


def _bearing_basis() -> np.ndarray:
    """Steps away from the front, the same on both sides, and one weight for the side."""
    steps = np.tri(len(BEARING_KNOTS) + 1)[:, 1:]
    return np.column_stack([np.tile(steps, (2, 1)), np.repeat([-1, 1], len(steps))])


def _fit_logits(
    terms: list[Term], offset: np.ndarray, row: np.ndarray, taken: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    """For each term, its log-odds as [member, owner, bin]. Options are in order of `row`."""
    used, cells, bases = [], [], []
    for term in terms:
        owners, owner = np.unique(term.owner, return_inverse=True)
        places = np.arange(len(row)), owner * len(term.basis) + term.bin
        shape = len(row), len(owners) * len(term.basis)
        used.append(owners)
        cells.append(sparse.csr_array((np.ones(len(row)), places), shape))
        bases.append(sparse.kron(sparse.eye_array(len(owners)), term.basis))
    cell, basis = sparse.hstack(cells, format="csr"), sparse.block_diag(bases, format="csr")

    def loss(params: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(logits := offset + cell @ (basis @ params))
        total = np.bincount(row, odds)[row]
        value = (weight * taken * (np.log(total) - logits)).sum() + params @ params / 2
        return value, basis.T @ (cell.T @ (weight * (odds / total - taken))) + params

    tables = [np.zeros((len(weights), x.owner_count, len(x.basis))) for x in terms]
    sizes = [len(owners) * len(term.basis) for owners, term in zip(used, terms, strict=True)]
    weight_count = sum(len(x) * term.basis.shape[1] for x, term in zip(used, terms, strict=True))
    params, options = np.zeros(weight_count), {"maxiter": ITERATIONS}
    for member, weight in enumerate(weights):
        params = minimize(loss, params, (weight[row],), "L-BFGS-B", True, options=options).x
        parts = np.split(basis @ params, np.cumsum(sizes[:-1]))
        for table, owners, part in zip(tables, used, parts, strict=True):
            table[member, owners] = part.reshape(len(owners), -1)
    return tables
