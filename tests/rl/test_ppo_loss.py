"""PPO's loss against the paper's formulas, one row at a time."""

import math

import jax
import numpy as np
import pytest

from ranni_rl.ppo.config import PpoConfig
from ranni_rl.ppo.distributions import Categorical, MultiBernoulli
from ranni_rl.ppo.losses import Batch, ppo_loss

ROWS, CLIP, VF_COEF, ENT_COEF = 200, 0.2, 0.7, 0.3


def chance_and_entropy(head, logits, action):
    if isinstance(head, Categorical):
        chances = [math.exp(x) / sum(map(math.exp, logits)) for x in logits]
        return chances[action], -sum(p * math.log(p) for p in chances)
    downs = [1 / (1 + math.exp(-x)) for x in logits]
    chance = math.prod(p if down else 1 - p for p, down in zip(downs, action, strict=True))
    return chance, -sum(p * math.log(p) + (1 - p) * math.log(1 - p) for p in downs)


@pytest.mark.parametrize(
    ("head", "clip_vloss"), [(MultiBernoulli(3), False), (Categorical(3), True)]
)
def test_the_loss_and_its_parts_match_a_plain_loop(head, clip_vloss):
    rng = np.random.default_rng(0)
    logits, (value, old_value, advantage, target) = (
        rng.normal(size=x) for x in ((ROWS, 3), (4, ROWS))
    )
    action = (
        rng.integers(3, size=ROWS) if isinstance(head, Categorical) else rng.random((ROWS, 3)) < 0.5
    )
    ratios, live = rng.choice([0.5, 0.9, 1.1, 1.6], ROWS), rng.random(ROWS) < 0.8
    old_log_prob, sums = np.zeros(ROWS), np.zeros(5)
    for row, ratio in enumerate(ratios):
        chance, entropy = chance_and_entropy(head, logits[row], action[row])
        old_log_prob[row] = math.log(chance / ratio)
        limited = min(ratio, 1 + CLIP) if advantage[row] > 0 else max(ratio, 1 - CLIP)
        near = min(max(value[row], old_value[row] - CLIP), old_value[row] + CLIP)
        error = max(abs(x - target[row]) for x in (value[row], near if clip_vloss else value[row]))
        parts = -limited * advantage[row], error**2 / 2, entropy, ratio - 1 - math.log(ratio)
        sums += live[row] * np.array([*parts, abs(ratio - 1) > CLIP])
    names = "policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction"
    means = sums / ROWS
    sample = Batch(None, action, old_log_prob, old_value, advantage, target, live, None)
    config = PpoConfig(clip_eps=CLIP, vf_coef=VF_COEF, clip_vloss=clip_vloss)

    def loss_of(logits):
        return ppo_loss(head, logits, value, sample, config, ENT_COEF)

    loss, found = jax.jit(loss_of)(logits)
    assert [float(found[name]) for name in names] == pytest.approx(means, abs=1e-4)
    assert float(loss) == pytest.approx(means[:3] @ [1, VF_COEF, -ENT_COEF], abs=1e-4)

    slopes = jax.jit(jax.grad(lambda logits: loss_of(logits)[1]["policy_loss"]))(logits)
    past_the_clip = np.where(advantage > 0, ratios > 1 + CLIP, ratios < 1 - CLIP)
    assert np.array_equal(np.any(slopes, axis=1), live & ~past_the_clip)
