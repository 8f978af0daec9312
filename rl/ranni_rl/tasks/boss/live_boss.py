"""Matching a run with the live game: its rules, its dataset, and the boss that it meets."""

from typing import Any

import numpy as np

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note
from ranni_ingest.siphon.game import Rules
from ranni_ingest.siphon.recorder import Recorder
from ranni_ingest.siphon.settings import Setup
from ranni_models.evaluation.unknown_moves import UnknownMoves, unknown_moves
from ranni_models.observations.trackers import GLITCH_STEPS
from ranni_rl.runs.run import Connection
from ranni_rl.tasks.boss.run import BossRun


def training_setup(run: BossRun, connection: Connection) -> Setup:
    """The setup for live training, which must be against the run's own boss."""
    boss, given = run.provenance.boss, connection.setup
    if isinstance(given, Setup):
        setup = given.expecting(boss)
    else:
        files = given or {}
        setup = Setup.load(
            connection.host, workspace=connection.workspace, expected_boss=boss, **files
        )
    if setup.boss != boss:
        raise RanniError(
            f"{run.folder} is for {boss}, and the setup is for {setup.boss}. Start a new run "
            f"from a dataset or a run of {setup.boss}."
        )
    return setup


def live_rules(run: BossRun, **more: Any) -> Rules:
    rules = run.config.model_dump(include={"soft_margin", "hard_margin"}) | {
        "step_hz": run.provenance.step_hz,
        "refund_player_hp": run.REFILLS_HP,
        "teleport": True,
        "needed": ["HeroSp"] * ("stamina" in run.encoder.groups),
    }
    return Rules.parse(rules | run.LIVE_RULES | more, "The options")


def live_dataset(run: BossRun, boss: str) -> str:
    """Play against another boss than the run's is kept apart."""
    name = run.provenance.dataset if boss == run.provenance.boss else boss
    return name.removesuffix("-live")[:75] + "-live"


class MoveWatch:
    """Tells the user of moves that the run does not know, whenever there are new ones."""

    def __init__(self, run: BossRun, recorder: Recorder) -> None:
        self._known, self._recorder = run.known_anim_ids, recorder
        self._told: set[int] = set()

    def report(self) -> UnknownMoves | None:
        counts = self._recorder.steps_by_move
        rows = np.repeat(np.array([*counts], int).reshape(-1, 2), [*counts.values()] or 0, axis=0)
        ids, steps = np.unique(rows[:, 0], return_counts=True)
        is_move = (steps > GLITCH_STEPS) & ~self._recorder.game.setup.profile.is_flinch(ids)
        rows = rows[np.isin(rows[:, 0], ids[is_move])]
        unknown = unknown_moves(self._known, rows[:, 0], rows[:, 1])
        if unknown and not self._told.issuperset(unknown.boss_anim_ids):
            self._told.update(unknown.boss_anim_ids)
            note(unknown.warning)
        return unknown
