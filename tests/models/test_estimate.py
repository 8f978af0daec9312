import numpy as np
import pytest

from ranni_datasets.game.profile import load_profile
from ranni_models.evaluation.holdout import open_holdout
from ranni_models.evaluation.in_twin import TwinEvaluator
from ranni_models.evaluation.off_policy import LoggedData, estimate_rates
from ranni_models.policies.dodge_scripts import baselines, expert_timing, scripted


def slow_estimate(episodes):
    """The method of docs/verdict.md, a row at a time."""
    rows = []
    for pressed, mu, hit, stratum, p in episodes:
        ratio = [q / m if a else (1 - q) / (1 - m) for a, m, q in zip(pressed, mu, p, strict=True)]
        for t in range(len(p)):
            w = min(np.prod(ratio[max(t - 8, 0) : max(t - 1, 0)]), 20)
            rows.append((stratum[t], w, hit[t], min(np.prod(ratio[max(t - 7, 0) : t]), 20), p[t]))
    stratum, w, hit, v, p = np.transpose(rows)
    groups = [stratum == k for k in range(3)]
    hits = sum(group.mean() * (w * hit)[group].sum() / w[group].sum() for group in groups)
    return 1000 * hits, 1000 * (v * p).sum() / v.sum(), min(w[group].mean() for group in groups)


def test_the_estimate_agrees_with_a_slow_loop():
    rng = np.random.default_rng(0)
    episodes = [
        (
            rng.random(n) < 0.2,
            rng.uniform(0.1, 0.3, n),
            rng.random(n) < 0.1,
            rng.integers(3, size=n),
            rng.random(n) ** 3,
        )
        for n in (200, 5, 1, 90)
    ]
    *recorded, p = map(np.concatenate, zip(*episodes, strict=True))
    step = np.concatenate([np.arange(len(episode[0])) for episode in episodes])
    score = estimate_rates(LoggedData(step, *recorded, np.ones(len(p), bool), 9), p)
    found = score.hits_per_1000, score.presses_per_1000, score.coverage
    assert found == pytest.approx(slow_estimate(episodes))


@pytest.fixture(scope="module")
def trial(shipped_twin):
    return TwinEvaluator(shipped_twin, 0.1, seed=0)


@pytest.mark.parametrize("dodge_prob", [0, 0.05, 0.2])
def test_the_estimate_finds_the_truth_in_the_twin(trial, dodge_prob):
    estimate, truth = trial.estimate(scripted(dodge_prob)), trial.score(scripted(dodge_prob))
    assert estimate.hits_per_1000 == pytest.approx(truth.hits_per_1000, rel=0.06)
    assert estimate.presses_per_1000 == pytest.approx(1000 * dodge_prob)


def test_the_estimate_ranks_timed_policies_and_errs_on_the_side_of_more_hits(trial, workspace):
    policies = [expert_timing(load_profile("margit", workspace), 9, lead) for lead in (4, 3, 1)]
    estimates = [trial.estimate(policy).hits_per_1000 for policy in policies]
    truths = [trial.score(policy).hits_per_1000 for policy in policies]
    assert (estimates, truths) == (sorted(estimates), sorted(truths))
    assert all(0.95 * truth < x < truth + 5 for x, truth in zip(estimates, truths, strict=True))


def test_a_policy_unlike_the_recordings_is_called_unreliable(trial):
    assert not trial.estimate(scripted(0.9)).reliable


def test_the_baselines_reproduce_the_published_figures(margit, shipped_twin):
    holdout = open_holdout(shipped_twin.card.provenance, margit, keep_fitted=True)
    scores = [holdout.score(policy) for policy in baselines(holdout.profile, 9).values()]
    assert [x.hits_per_1000 for x in scores] == pytest.approx([34.3, 23.0, 12.3, 6.7], abs=0.25)
    assert scores[-1].hits_interval == pytest.approx((5.5, 8.1), abs=0.25)
