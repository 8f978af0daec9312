"""Judging a run of any task in its simulator."""

from ranni_rl.runs.files import REPORT
from ranni_rl.runs.run import Assessment, Run, RunLike
from ranni_rl.runs.verdicts import keep_verdict


def assess(run: RunLike, *, seed: int = 0) -> Assessment:
    """Score the policy beside scripted baselines, keep that verdict, and update the report."""
    run = Run.open(run)
    found = run.assess(seed)
    if run.holds_its_policy:
        keep_verdict(run.folder / REPORT, run.config.task, found.model_dump() | {"seed": seed})
    return found
