"""A run's report concludes no more than its figures allow."""

import pytest

from ranni_datasets.util.files import json_line
from ranni_rl.runs.conclusion import Estimate, Standing
from ranni_rl.runs.report import write_report
from ranni_rl.tasks.boss.twin_scores import TwinVerdict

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
