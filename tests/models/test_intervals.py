import numpy as np
import pytest
from scipy.stats import binomtest, chi2

from ranni_datasets.ui.console import with_interval
from ranni_models.evaluation.intervals import rate_ratio_interval
from ranni_models.evaluation.metrics import bootstrap_metrics, weighted_mean
from ranni_models.evaluation.off_policy import LoggedData, estimate_rates, observed_rates
from ranni_rl.tasks.boss.twin_scores import _ratio

EPISODES, STEPS = 20, 500


@pytest.mark.parametrize("hits", [0, 1, 3])
def test_few_hits_get_poissons_exact_interval(hits):
    hit = np.zeros((EPISODES, STEPS), bool)
    hit[:hits, 100] = True
    low, high = np.nan_to_num(chi2.ppf([0.025, 0.975], [2 * hits, 2 * hits + 2])) * 500 / hit.size
    pressed = np.random.default_rng(0).random(hit.size) < 0.1
    step, chance = np.tile(np.arange(STEPS), EPISODES), np.full(hit.size, 0.1)
    logged = LoggedData(step, pressed, chance, hit.ravel(), 0 * step, step >= 0, 9)
    _, in_a_fight = _ratio("hits_per_1000", 1000 * hit.sum(axis=1), np.full(EPISODES, STEPS), 0)
    for found in (
        observed_rates(hit, hit).hits_interval,
        estimate_rates(logged, chance).hits_interval,
        in_a_fight,
    ):
        assert found[0] <= low
        assert found[1] == pytest.approx(high)
    # Few recorded rows act like a policy that never presses, so they say less about it.
    assert estimate_rates(logged, 0 * chance).hits_interval[1] > 1.5 * high * (hits == 0)


def test_a_measure_of_few_events_has_an_exact_interval_or_none():
    episode = np.repeat(np.arange(EPISODES), 2)
    never, constant = episode < 0, np.ones(len(episode))
    statistics = weighted_mean(never), weighted_mean(constant), weighted_mean(constant, never)
    share, flat, of_nothing = bootstrap_metrics(
        [("", x, 0, "") for x in statistics], episode, seed=0
    )
    assert share.interval == pytest.approx(tuple(binomtest(0, 40).proportion_ci()))
    assert (flat.value, flat.interval, of_nothing.value) == (1, None, None)
    one_win = np.arange(EPISODES) == 0
    assert _ratio("kill_s", 90.0 * one_win, one_win, 0)[1] is None


def test_a_ratio_of_few_hits_is_not_pinned_to_zero():
    share = binomtest(0, 20).proportion_ci().high
    found = rate_ratio_interval(np.zeros(100), np.array([0, 100, 20, 900]), EPISODES)
    assert found == pytest.approx((0, 9 * share / (1 - share)))
    assert rate_ratio_interval(np.zeros(100), np.array([0, 100, 0, 900]), EPISODES) is None


def test_rounding_never_prints_an_interval_as_a_point():
    assert with_interval(0, (0, 0.0035), 1) == "0.000 (0.000 to 0.004)"
    assert with_interval(100, (100, 100), 0) == "100"
