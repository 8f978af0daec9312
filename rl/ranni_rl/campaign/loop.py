"""`rl campaign`: the loop, which can be stopped at any moment and goes on from its folder."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import open_dataset
from ranni_datasets.ui.console import note
from ranni_datasets.util.files import sole_writer
from ranni_ingest.siphon.link import NoAnswerError, RefusedError
from ranni_ingest.siphon.recovery import recover
from ranni_ingest.siphon.settings import Setup
from ranni_ingest.siphon.steering import ResetFailedError
from ranni_models.runtime import prepare_jax
from ranni_models.twin.spatial.fitting.train import is_enough, spatial_episodes
from ranni_rl.campaign.opening import open_campaign, stored_steps
from ranni_rl.campaign.playing import SCORED, play_round
from ranni_rl.campaign.report import write_report
from ranni_rl.campaign.schedule import (
    SHORTEST_ROUND_S,
    is_spent,
    next_episode,
    round_span_s,
)
from ranni_rl.runs.campaign_record import RECORD, Campaign, Round
from ranni_rl.runs.files import CARD
from ranni_rl.runs.folder import LOCK
from ranni_rl.runs.train import train
from ranni_rl.tasks.spatial.task import SpatialTask

PREDICTED_FIGHTS = 256
_LOST = (NoAnswerError, RefusedError, ResetFailedError)
LOST_GAME_S, RETRY_S = 1800, 5  # how long a game that has gone is waited for, and how often tried


def run_campaign(
    setup: Setup,
    out: Path | str,
    *,
    character: str,
    game_hours: float,
    dataset: str | None = None,
    target_win_rate: float = 0.95,
    config: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Campaign:
    """Learn to beat the setup's boss within `game_hours` of play. A campaign in `out` is resumed.

    `dataset` holds recordings to start from, and `config` changes each round's training.
    """
    prepare_jax()
    out = Path(out)
    asked = {"character": character, "budget_hours": game_hours, "seed": seed}
    asked |= {"target_win_rate": target_win_rate, "settings": dict(config or {})}
    record = open_campaign(out, setup, dataset, asked)
    with sole_writer(out / LOCK, "rl campaign"):
        loop = _Loop(out, setup.with_character(character), record)
        loop.run()
    return loop.record


class _Loop:
    def __init__(self, folder: Path, setup: Setup, record: Campaign) -> None:
        self._folder, self._setup = folder, setup
        self._save(record)

    def run(self) -> None:
        self._count_interrupted_play()
        while not (self.record.rounds and is_spent(self.record)):
            if not (self._folder / self._next_run / CARD).exists():
                self._gather()
            if self.record.rounds:
                self._tell(self.record.rounds[-1])
            if self.record.target_met:
                return
            self._train()
        self._tell(self.record.rounds[-1])

    @property
    def _next_run(self) -> str:
        return f"round-{len(self.record.rounds) + 1}"

    def _save(self, record: Campaign) -> None:
        self.record = record
        record.save(self._folder / RECORD)

    def _count_interrupted_play(self) -> None:
        """After a kill, the steps in its journal were game time too."""
        recover(self._setup.workspace, strict=False)
        steps = stored_steps(self.record.dataset, self._setup.workspace)
        if (more := steps - self.record.counted_steps) > 0:
            used_s = self.record.used_s + more / SCORED.step_hz
            self._save(self.record.model_copy(update={"used_s": used_s, "counted_steps": steps}))

    def _gather(self) -> None:
        """A first round needs no play if it was given enough, and more if it found too little."""
        start_s, end_s = round_span_s(self.record)
        if self.record.rounds or not (self.record.started_from and self._can_fit()):
            self._play(start_s, end_s)
        if not self._can_fit() and next_episode(self.record, start_s, end_s + SHORTEST_ROUND_S):
            self._play(start_s, self.record.used_s + SHORTEST_ROUND_S)

    def _can_fit(self) -> bool:
        with suppress(RanniError):
            revision = open_dataset(f"{self.record.dataset}@latest", self._setup.workspace)
            return is_enough(spatial_episodes(revision, None))
        return False

    def _play(self, start_s: float, end_s: float) -> None:
        rounds, lost_s = self.record.rounds, None
        run = SpatialTask.open(self._folder / rounds[-1].run) if rounds else None
        while True:
            steps = self.record.counted_steps
            try:
                return play_round(self.record, self._setup, run, (start_s, end_s), self._save)
            except RanniError as error:
                may_pass = isinstance(error, _LOST) or isinstance(error.__cause__, _LOST)
                if not (may_pass and self.record.used_s and self.record.counted_steps):
                    raise
                if lost_s is None or self.record.counted_steps > steps:
                    lost_s = time.monotonic()
                    note(f"{error} Trying again for {LOST_GAME_S // 60} minutes.")
                if time.monotonic() - lost_s > LOST_GAME_S:
                    raise
                time.sleep(RETRY_S)

    def _train(self) -> None:
        record, out = self.record, self._folder / self._next_run
        settings = {"task": "spatial", "test_fold": None, "seed": record.seed + len(record.rounds)}
        settings |= {"init": str(self._folder / record.rounds[-1].run)} if record.rounds else {}
        inputs = f"{record.dataset}@latest", out, settings | record.settings
        inputs = (None, out, None) if (out / CARD).exists() else inputs
        run = SpatialTask.open(train(*inputs, workspace=self._setup.workspace))
        scores: Any = run.score(run.policy, PREDICTED_FIGHTS, record.seed)
        trained = Round(
            run=out.name,
            revision=run.provenance.revision,
            game_hours=record.game_hours,
            predicted_win_rate=scores["win_rate"],
            predicted_interval=scores["win_rate_interval"],
        )
        self._save(record.model_copy(update={"rounds": (*record.rounds, trained)}))
        write_report(self.record, self._folder)

    def _tell(self, last: Round) -> None:
        record = self.record
        write_report(record, self._folder)
        note(
            f"Round {len(record.rounds)}: {record.game_hours:.2f} of {record.budget_hours:g} game "
            f"hours used. The twin predicted {last.predicted} wins. Played: {last.played}."
        )
