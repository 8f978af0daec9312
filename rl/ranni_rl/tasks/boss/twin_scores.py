"""Judging a policy that moves or fights. No recording can, so these scores are the twin's alone."""

import numpy as np

from ranni_datasets.ui.console import print_table, say, tracked, with_interval
from ranni_datasets.ui.page import Section, Table
from ranni_datasets.util.files import Document
from ranni_models.evaluation.intervals import Events, rate_interval, resampled_interval
from ranni_models.evaluation.metrics import share_interval
from ranni_models.evaluation.off_policy import resampled_totals
from ranni_models.observations.groups import DODGE
from ranni_models.observations.raw import Policy
from ranni_models.policies.fight_scripts import fighter, windows_and_openings
from ranni_models.twin.sim.rollout import FightTrajectory, play_fights
from ranni_rl.runs.report import write_report
from ranni_rl.runs.run import REPORT, Run

FIGHTS, MAX_FIGHT_S = 1000, 600
MOVE_EPISODES, MOVE_STEPS = 256, 1024
_ATTACKING = ("attack_", "phase2_", "damage_")
_COLUMNS = {
    "win_rate": ("wins", 3),
    "no_hit_rate": ("wins with no hit", 3),
    "time_to_kill_s": ("seconds to kill", 0),
    "damage_taken": ("HP lost", 0),
    "hits_per_1000": ("hits per 1,000", 1),
    "presses_per_1000": ("presses per 1,000", 0),
    "engaged_share": ("near the boss", 2),
    "exits_per_1000": ("exits per 1,000", 2),
}
Scores = dict[str, float | tuple[float, float] | None]  # each measure, and its NAME_interval


class Parameter(Document):
    name: str
    low: float
    high: float
    basis: str


class FightVerdict(Document):
    real: None = None
    twin: Scores
    baselines: dict[str, Scores]
    episodes: int
    parameters: tuple[Parameter, ...]  # that the scores rest on, beside the twin's fitted tables
    simulated: bool  # even those tables
    report: str

    @property
    def basis(self) -> str:
        return f"In the twin, NOT the game: {self.episodes:,} episodes, with 95% intervals."

    @property
    def caveat(self) -> str:
        assumed = ", ".join(x.name for x in self.parameters if x.basis == "assumed") or "none"
        kind = "SIMULATED" if self.simulated else "real"
        return (
            f"The boss's moves and the roll's timing are fitted to {kind} recordings. "
            f"Assumed, and drawn afresh for each episode: {assumed}."
        )

    def table(self) -> Table:
        shown = {name: column for name, column in _COLUMNS.items() if name in self.twin}
        rows = [
            [
                label.replace("_", " "),
                *(_cell(scores, name, digits) for name, (_, digits) in shown.items()),
            ]
            for label, scores in ({"this policy": self.twin} | self.baselines).items()
        ]
        return Table(["policy", *(title for title, _ in shown.values())], rows)

    def print(self) -> None:
        print_table(*self.table(), self.basis)
        say(f"\n{self.caveat}")


def assess(run: Run, seed: int, episodes: int | None = None) -> FightVerdict:
    known, step_hz, mortal = run.encoder_params, run.twin.step_hz, run.card.config.task == "fight"
    episodes = episodes or (FIGHTS if mortal else MOVE_EPISODES)
    scripts = (
        {
            "attack_blindly": fighter(known, step_hz, attack_below=np.inf),
            "windows_and_openings": windows_and_openings(known, step_hz),
        }
        if mortal
        else {
            "never_dodge": fighter(known, step_hz),
            "random_keys": fighter(known, step_hz, key_prob=0.1),
            "windows": windows_and_openings(known, step_hz, attacks=False),
        }
    )
    pilots = [run.pilot_in_twin, *scripts.values()]
    own, *others = (score_pilot(run, pilot, episodes, seed) for pilot in tracked(pilots, "Judging"))
    verdict = FightVerdict(
        twin=own,
        baselines=dict(zip(scripts, others, strict=True)),
        episodes=episodes,
        parameters=tuple(
            x for x in _parameters(run) if mortal or not x.name.startswith(_ATTACKING)
        ),
        simulated=run.provenance.simulated,
        report=str(run.folder / REPORT),
    )
    rests_on = Table(
        list(Parameter.model_fields), [list(x.model_dump().values()) for x in verdict.parameters]
    )
    sections = [
        Section("Verdict", [verdict.basis], verdict.table()),
        Section("What it rests on", [verdict.caveat], rests_on),
    ]
    write_report(run, sections)
    return verdict


def score_pilot(run: Run, pilot: Policy, episodes: int, seed: int) -> Scores:
    """A fight that outlasts ten minutes is not won."""
    config, step_hz = run.card.config, run.twin.step_hz
    mortal = config.task == "fight"
    limit = round(MAX_FIGHT_S * step_hz) if mortal else MOVE_STEPS

    def count(rows: FightTrajectory) -> np.ndarray:
        exchange, near = rows.exchange, rows.scene.reading.distance <= config.engage_distance
        events = [
            rows.live,
            exchange.damage_taken > 0,
            rows.keys[..., DODGE],
            near,
            exchange.out_of_bounds,
        ]
        return (np.stack(events, axis=-1) * rows.live[..., None]).sum(axis=1)

    chunks = play_fights(run.fight_params, pilot, episodes, seed, limit, refund=not mortal)
    counts, states = zip(*((count(rows), state) for rows, state in chunks), strict=True)
    totals, end = sum(counts), states[-1]
    steps, hits, presses, near, exits = np.transpose(totals)
    ratios = {"hits_per_1000": (1000 * hits, steps), "presses_per_1000": (1000 * presses, steps)}
    scores: Scores = {}
    if mortal:
        won = (end.boss_hp <= 0) & (end.hero_hp > 0)
        ratios["time_to_kill_s"] = won * steps / step_hz, won
        ratios["damage_taken"] = run.fight_params.hero_hp - end.hero_hp, np.ones(episodes)
        for name, successes in (("win_rate", won), ("no_hit_rate", won & (hits == 0))):
            scores |= {name: float(successes.mean()), f"{name}_interval": share_interval(successes)}
    else:
        ratios |= {"engaged_share": (near, steps), "exits_per_1000": (1000 * exits, steps)}
    for name, parts in ratios.items():
        scores |= _ratio_scores(name, *parts, seed)
    return scores


def _ratio_scores(name: str, part: np.ndarray, whole: np.ndarray, seed: int) -> Scores:
    """From each episode's part and whole. A measure per 1,000 counts events."""
    above, below = resampled_totals(np.stack([part, whole], axis=1), seed).T
    values, episodes = above[below > 0] / below[below > 0], int(np.count_nonzero(whole))
    if not episodes:
        interval = None
    elif name.endswith("_per_1000"):
        interval = rate_interval(values, Events.counted(above[0] / 1000, 1000 / below[0]), episodes)
    else:
        interval = resampled_interval(values, min(episodes, int(np.count_nonzero(part))))
    value = float(values[0]) if episodes else None
    return {name: value, name.removesuffix("_per_1000") + "_interval": interval}


def _cell(scores: dict, name: str, digits: int) -> str:
    return with_interval(scores[name], scores[name.removesuffix("_per_1000") + "_interval"], digits)


def _parameters(run: Run) -> list[Parameter]:
    own = {name: span for name, span in run.character.abilities.items() if span != (1, 1)}
    twins = run.twin.abilities.drop("samples").to_dicts()
    return [
        *(Parameter(**row) for row in twins if row["name"] not in own),
        *(Parameter(name=name, low=x[0], high=x[1], basis="assumed") for name, x in own.items()),
    ]
