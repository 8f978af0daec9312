"""A run's report concludes no more than its figures allow."""

import polars as pl
import pytest

from ranni_datasets.util.files import json_line
from ranni_models.evaluation.diagnosis import AttackHits
from ranni_models.evaluation.hit_terms import Difference
from ranni_models.evaluation.off_policy import DodgeRates
from ranni_rl.runs.conclusion import Estimate, Standing
from ranni_rl.runs.report import write_report
from ranni_rl.tasks.boss.twin_scores import TwinVerdict
from ranni_rl.tasks.dodge.report import verdict_sections
from ranni_rl.tasks.dodge.verdict import Scores, Verdict

BASELINES = {
    "high": Estimate(20, (18, 22)),
    "near": Estimate(12, (10.5, 13)),
    "low": Estimate(5, (4, 6)),
    "vague": Estimate(90, None),
}


@pytest.mark.parametrize(
    ("lower_is_better", "better", "worse"), [(True, "high", "low"), (False, "low", "high")]
)
def test_only_intervals_that_are_apart_count_as_a_difference(lower_is_better, better, worse):
    standing = Standing.of(Estimate(10, (9, 11)), BASELINES, lower_is_better=lower_is_better)
    assert standing.sentence("Here") == (
        f"Here, this policy is better than {better}. It is worse than {worse}. "
        "It cannot be told apart from near and vague."
    )


def test_the_report_opens_with_its_conclusion_and_lists_only_changed_settings(
    untrained_run, browser_page
):
    run = untrained_run(task="fight", learning_rate=0.0123)
    rows = ({"timesteps": x, "hits_per_1000": x, "entropy": 0.5} for x in range(1, 801))
    (run.folder / "metrics.jsonl").write_bytes(b"".join(map(json_line, rows)))
    own, script = ({"win_rate": x, "win_rate_interval": (x - 0.1, x + 0.1)} for x in (0.2, 0.6))
    verdict = TwinVerdict(
        twin=own, baselines={"a_b": script}, episodes=99, parameters=(), simulated=False, report=""
    )
    write_report(run, verdict.sections())
    page = browser_page
    page.goto((run.folder / "report.html").as_uri())
    opening = page.locator("section").first.inner_text()
    assert "In the twin, this policy is worse than 'a b'." in opening
    assert "Next: Train for longer" in opening
    settings = page.locator("section", has_text="How it was trained").locator("td:first-child")
    assert settings.all_inner_texts() == ["learning_rate"]
    curve = page.locator("figure", has_text="Hits")
    curve.locator("canvas").press("End")
    assert curve.get_by_role("status").text_content().endswith("800. hits per 1,000 steps: 799.5")


def rates(hits, presses=50, reliable=True):
    return DodgeRates(
        hits_per_1000=hits,
        hits_interval=(hits - 1, hits + 1),
        presses_per_1000=presses,
        presses_interval=None,
        episodes=9,
        coverage=1 if reliable else 0,
        reliable=reliable,
    )


def dodge_sections(real, twin, hit_steps):
    """Never dodging takes 35 hits and random play 23. Its play is two runs of one attack."""
    baselines = {}
    for name, hits in (("never", 35), ("random", 23)):
        gap = real.hits_per_1000 - hits
        difference = Difference(hits_per_1000=gap, hits_interval=(gap - 1, gap + 1))
        baselines[name] = Scores(real=rates(hits), twin=rates(hits), difference=difference)
    swipe = AttackHits(boss_anim_id=7, label="Swipe (7)", hits_per_1000=4, hits_interval=None)
    verdict = Verdict(
        **dict.fromkeys(("estimate", "own_play", "world", "own_play_by_attack")),
        real=real,
        twin=twin,
        method="doubly_robust",
        baselines=baselines,
        by_attack=(swipe,),
        thin_moves=(),
        record_next=(),
        dataset="d@0",
        simulated=False,
        folds=1,
    )
    play = pl.DataFrame({"step": range(8), "boss_anim_id": [7, 7, 7, 1] * 2, "dodge": False})
    return verdict_sections(verdict, play.with_columns(hit=pl.col("step").is_in(hit_steps)), 10)


def test_a_policy_that_never_dodges_is_told_so_and_its_own_hits_are_drawn():
    opening, *_, timing = dodge_sections(rates(35, 0), rates(35, 0), hit_steps=[2, 5, 6])
    assert opening.lead == (
        "On real recordings, this policy is worse than 'random, 0.1'. "
        "It cannot be told apart from 'never dodge'."
    )
    assert "almost never dodges" in opening.warnings[0]
    assert "Swipe (7), 100%" in opening.paragraphs[-2]
    assert "Train for longer" in opening.paragraphs[-1]
    hits = timing.charts[0].series[1].points()
    assert [(x["x"], x["y"]) for x in hits] == [(0, 0), (0.1, 0.5), (0.2, 1)]


@pytest.mark.parametrize(
    ("reliable", "where"), [(True, "On real recordings"), (False, "In the twin alone")]
)
def test_an_unreliable_estimate_decides_nothing(reliable, where):
    opening, *_ = dodge_sections(rates(4, reliable=reliable), rates(4), hit_steps=[2])
    assert opening.lead == f"{where}, this policy is better than 'never dodge' and 'random, 0.1'."
