"""The sections that a verdict on recordings adds to a run's report."""

from collections.abc import Sequence

import polars as pl

from ranni_datasets.ui.charts import Chart, Series
from ranni_datasets.ui.console import with_interval
from ranni_datasets.ui.page import Section, Table
from ranni_features.runs import split_runs
from ranni_models.evaluation.diagnosis import ATTACK_HEADER, CAUSES, AttackHits, attack_rows
from ranni_models.evaluation.off_policy import DodgeRates
from ranni_rl.runs.conclusion import Estimate, Standing, bars, listed
from ranni_rl.tasks.dodge.verdict import SCORE_HEADER, Verdict

WORST_NAMED = 3
MAX_ATTACKS = 12
MIN_RUN_SHARE = 0.1  # Few runs of a move reach its last steps, so shares there are noise.
HIT_RATE = "hits per 1,000 steps"
_SCORE_TERMS = (
    (HIT_RATE, "how often the hero is hit. A step is one decision."),
    ("(95%)", "the range that the true value most likely lies in, given the episodes at hand."),
    (SCORE_HEADER[2], "the difference from a baseline. Below 0, this policy is hit less."),
    ("model-free check", "the same rate, from reweighting recorded steps to resemble the policy."),
    ("twin", "the simulator that it trained in, which was fitted to other recordings."),
    ("presses", "presses of the dodge key in 1,000 steps."),
    ("baselines", "scripts that never press, press at random, keep a beat or copy an expert."),
)


def verdict_sections(verdict: Verdict, play: pl.DataFrame, step_hz: float) -> list[Section]:
    """`play` is the policy's own, in its twin."""
    sections = [_conclusion(verdict), _scores(verdict)]
    if verdict.own_play_by_attack:
        sections.append(_attacks(verdict.own_play_by_attack, "in its own recorded play"))
    if verdict.by_attack:
        sections.append(_attacks(verdict.by_attack, "in the twin"))
        sections.append(_timing(verdict.by_attack[:MAX_ATTACKS], play, step_hz))
    return sections


def _conclusion(verdict: Verdict) -> Section:
    standing, where, sureness = _standing(verdict)
    paragraphs = [f"{verdict.headline} {verdict.basis}", sureness]
    if attacks := verdict.own_play_by_attack or verdict.by_attack:
        place = "its own play" if verdict.own_play_by_attack else "the twin"
        total = sum(x.hits_per_1000 for x in attacks)
        worst = [f"{x.label}, {x.hits_per_1000 / total:.0%}" for x in attacks[:WORST_NAMED]]
        paragraphs.append(f"The largest shares of its hits in {place}: {'; '.join(worst)}.")
    if behind := standing.loses_to or standing.level_with * (not standing.beats):
        steps = [f"Train for longer, or check the rewards, until it beats {listed(behind)}."]
    else:
        steps = verdict.record_next or ["Try it in the game with `rl play`."]
    return Section(
        "Conclusion",
        [*paragraphs, f"Next: {steps[0]}", *(f"Also: {step}" for step in steps[1:])],
        lead=standing.sentence(where),
        warnings=verdict.warnings,
    )


def _standing(verdict: Verdict) -> tuple[Standing, str, str]:
    """With where it holds, and how sure it is. The twin decides only if recordings cannot."""
    baselines = {f"'{name}'": x for name, x in verdict.by_name.items() if x is not verdict}
    gaps = {name: x.difference for name, x in baselines.items() if x.difference and x.real.reliable}
    if not (verdict.real.reliable and gaps):
        in_twin = {name: _estimate(x.twin) for name, x in baselines.items()}
        standing = Standing.of(_estimate(verdict.twin), in_twin, lower_is_better=True)
        doubt = "The recordings cannot rank it against the baselines, and a twin is not the game."
        return standing, "In the twin alone", doubt
    differences = {name: Estimate(x.hits_per_1000, x.hits_interval) for name, x in gaps.items()}
    rival = max(gaps, key=lambda name: gaps[name].hits_per_1000)
    sureness = (
        f"Against the strongest baseline, {rival}, the difference is "
        f"{with_interval(*differences[rival], 1)} {HIT_RATE}. The brackets hold a 95% interval, "
        "and a difference counts only if that leaves out 0."
    )
    if unranked := [name for name in baselines if name not in gaps]:
        sureness += f" The recordings cannot judge {listed(unranked)}."
    # It beats each baseline whose difference lies wholly below 0.
    standing = Standing.of(Estimate(0, (0, 0)), differences, lower_is_better=False)
    where = "On simulated recordings" if verdict.simulated else "On real recordings"
    return standing, where, sureness


def _estimate(rates: DodgeRates) -> Estimate:
    return Estimate(rates.hits_per_1000, rates.hits_interval)


def _scores(verdict: Verdict) -> Section:
    recorded = "simulated recordings" if verdict.simulated else "real recordings"
    series = [
        bars(recorded, {name: _estimate(x.real) for name, x in verdict.by_name.items()}),
        bars("twin", {name: _estimate(x.twin) for name, x in verdict.by_name.items()}),
    ]
    return Section(
        "Beside the baselines",
        [verdict.twin_check],
        Table(SCORE_HEADER, verdict.rows()),
        [Chart(series, "policy", f"{HIT_RATE} (lower is better)")],
        terms=_SCORE_TERMS,
    )


def _attacks(attacks: tuple[AttackHits, ...], place: str) -> Section:
    shown, names = attacks[:MAX_ATTACKS], {cause: cause.replace("_", " ") for cause in CAUSES}
    series = [
        Series(name, [x.label for x in shown], [getattr(x, cause) for x in shown])
        for cause, name in names.items()
    ]
    return Section(
        f"What still hits it, {place}",
        table=Table(ATTACK_HEADER, attack_rows(attacks, MAX_ATTACKS)),
        charts=[Chart(series, "attack", HIT_RATE, stacked=True)],
        terms=[(names[cause], f"{meaning}.") for cause, meaning in CAUSES.items()],
    )


def _timing(attacks: Sequence[AttackHits], play: pl.DataFrame, step_hz: float) -> Section:
    shares = (
        play.with_columns(split_runs("boss_anim_id", "move"))
        .group_by("boss_anim_id", "move_step")
        .agg(pl.col("dodge", "hit").mean(), runs=pl.len())
        .filter(pl.col("runs") >= MIN_RUN_SHARE * pl.col("runs").max().over("boss_anim_id"))
        .sort("move_step")
    )
    charts = []
    for attack in attacks:
        rows = shares.filter(boss_anim_id=attack.boss_anim_id)
        times_s = (rows["move_step"] / step_hz).round(3)
        series = [
            Series("it presses", times_s, rows["dodge"], style="bars", colour="blue"),
            Series("it is hit", times_s, rows["hit"], style="bars", colour="red"),
        ]
        axes = "seconds into the attack", "share of runs"
        charts.append(Chart(series, *axes, title=attack.label, y_range=(0, 1), percent=True))
    text = (
        "This policy's own presses and hits in the twin, for the attacks that hit it most. "
        "A press protects from about 0.2 to 0.6 s later."
    )
    return Section("When it presses, and when it is hit", [text], charts=charts)
