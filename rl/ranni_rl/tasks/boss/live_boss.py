"""Matching a run with the boss that it meets in the live game."""

import numpy as np

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note
from ranni_ingest.siphon.recorder import Recorder
from ranni_ingest.siphon.settings import Setup
from ranni_models.evaluation.unknown_moves import UnknownMoves, unknown_moves
from ranni_models.observations.encoder import GLITCH_STEPS
from ranni_rl.runs.registry import Connection
from ranni_rl.runs.run import Run


def training_setup(run: Run, connection: Connection) -> Setup:
    """Live training adds to what the run knows of its boss, so no other boss will do."""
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


def known_anim_ids(run: Run) -> tuple[int, ...]:
    return tuple(run.twin.moves["boss_anim_id"].unique().sort())


class MoveWatch:
    """Tells the user of moves that the run does not know, whenever there are new ones."""

    def __init__(self, run: Run, recorder: Recorder) -> None:
        self._known, self._recorder = known_anim_ids(run), recorder
        self._told: set[int] = set()

    def report(self) -> UnknownMoves | None:
        counts = self._recorder.steps_by_move
        rows = np.repeat(np.array([*counts], int).reshape(-1, 2), [*counts.values()] or 0, axis=0)
        ids, steps = np.unique(rows[:, 0], return_counts=True)
        rows = rows[np.isin(rows[:, 0], ids[steps > GLITCH_STEPS])]
        unknown = unknown_moves(self._known, *rows.T)
        if unknown and not self._told.issuperset(unknown.boss_anim_ids):
            self._told.update(unknown.boss_anim_ids)
            note(unknown.warning)
        return unknown
