"""Evaluating a udp run: by new episodes of the bundled game, or else by its training metrics."""

from typing import Any

import numpy as np

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import print_table, progress
from ranni_datasets.ui.page import Section, Table
from ranni_datasets.util.files import Document
from ranni_models.evaluation.metrics import METRIC_HEADER, Metric, bootstrap_metrics, weighted_mean
from ranni_rl.runs.files import METRICS
from ranni_rl.runs.report import write_report
from ranni_rl.tasks.udp.play import play_udp
from ranni_rl.tasks.udp.run import UdpRun

EPISODES = 20
TRAINING_SHARE = 0.2
_MEANINGS = {
    "rooms": "how many rooms an episode reached.",
    "chests": "how many chests an episode opened.",
    "extrinsic": "the game's own reward.",
    "e3b": "the bonus for a frame unlike the episode's earlier ones.",
    "model": "the bonus for a frame that the policy's model failed to predict.",
    "missing": "steps on which the game did not answer.",
}


class UdpAssessment(Document):
    basis: str
    measures: tuple[Metric, ...]

    def rows(self) -> list[tuple[str, ...]]:
        return [metric.row(2) for metric in self.measures]

    def conclusion(self) -> Section:
        main = self.measures[0]
        value, baseline = main.row(2)[1:3]
        low, high = main.interval or (-np.inf, np.inf)
        other = main.baseline or 0
        side = "above" if low > other else "below" if high < other else "not clearly apart from"
        return Section(
            "Conclusion",
            [self.basis.removesuffix(".") + "."],
            Table(METRIC_HEADER, self.rows()),
            lead=f"Its {main.name} score, {value}, is {side} {main.baseline_name}'s {baseline}.",
            terms=[(x.name, _MEANINGS[x.name]) for x in self.measures],
        )

    def print(self) -> None:
        print_table(METRIC_HEADER, self.rows(), self.basis)


def assess(run: UdpRun, seed: int) -> UdpAssessment:
    found = (_in_the_bundled_game if run.config.udp_demo else _in_training)(run, seed)
    write_report(run, [found.conclusion()])
    return found


def _in_the_bundled_game(run: UdpRun, seed: int) -> UdpAssessment:
    config = run.config
    steps = EPISODES * config.episode_steps
    unpaced = {
        "udp_step_hz": None,
        "udp_pause_key": None,
        "extrinsic_weight": 1,
        "foresight_model": None,
    }

    def episodes(label: str, player: UdpRun | None, settings: dict[str, Any]) -> list[dict]:
        with progress(label, steps) as report:
            return play_udp(
                player, settings, steps=steps, seed=seed, on_step=lambda x: report(x.step)
            ).episodes

    ours = episodes("Playing the policy", run, unpaced)
    game = config.model_dump(
        include={"udp_demo", "udp_timeout_s", "encoder", "image_size", "episode_steps"}
    )
    random = episodes("Playing at random", None, game)
    columns = {
        name: [start + np.array([episode[key] for episode in played]) for played in (ours, random)]
        for name, key, start in (("rooms", "new_rooms", 1), ("chests", "extrinsic", 0))
    }
    basis = f"In each of {EPISODES} new episodes of the bundled game"
    return _compared(basis, columns, "random play", seed)


def _in_training(run: UdpRun, seed: int) -> UdpAssessment:
    if not (metrics := run.metrics()):
        cure = (
            "compare `rl udp-play` with and without it"
            if run.finished
            else "resume it with `rl train`"
        )
        raise RanniError(f"{run.folder} has no rollouts in {METRICS} to be judged by: {cure}.")
    count = max(round(TRAINING_SHARE * len(metrics)), 1)
    rates = {x: run.rates(x) for x in ("extrinsic", "e3b", "model", "missing")}
    columns = {name: [values[-count:], values[:count]] for name, values in rates.items()}
    basis = (
        "For each 1,000 steps of the last fifth of training, not a separate test. For a "
        f"test, compare `rl udp-play {run.folder}` with `rl udp-play`."
    )
    return _compared(basis, columns, "the first fifth", seed)


def _compared(
    basis: str, columns: dict[str, list[np.ndarray]], baseline: str, seed: int
) -> UdpAssessment:
    listed = [
        (name, weighted_mean(ours), float(theirs.mean()), baseline)
        for name, (ours, theirs) in columns.items()
    ]
    samples = np.arange(len(next(iter(columns.values()))[0]))
    return UdpAssessment(basis=basis, measures=tuple(bootstrap_metrics(listed, samples, seed)))
