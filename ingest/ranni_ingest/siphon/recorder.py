"""Live play that is journalled step by step, and stored while the next episode runs."""

import sys
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from ranni_datasets.episodes.episode import MAX_EPISODE_STEPS
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision
from ranni_datasets.schema import SIMULATED
from ranni_datasets.ui.console import note, panel
from ranni_datasets.writer import writable_name
from ranni_ingest.journal import Header, Journal
from ranni_ingest.siphon.footage import start_recording
from ranni_ingest.siphon.game import Game, Sample
from ranni_ingest.siphon.recovery import fetch_footage, recover, store_journal

RECONNECT_S = 10
# Each read waits for the storing thread to release the GIL, which by default takes up to 5 ms.
THREAD_TURN_S = 0.0003


class Choice(NamedTuple):
    actions: Collection[str] = ()
    dodge_prob: float | None = None
    action_prob: float | None = None
    tap_steps: float | None = None  # how long a press of dodge lasts, if it is timed


class Played(NamedTuple):
    revision: Revision | None
    outcomes: list[str]
    steps: int
    hits: int
    presses: int
    missed_steps: int
    unknown_moves: dict[str, Any] | None = None  # those that a policy met and had never seen


class Recorder:
    """With no `dataset` it plays and keeps nothing.

    `known_anim_ids` are the moves of the boss that is expected, if a twin has them.
    """

    def __init__(
        self,
        game: Game,
        dataset: str | None,
        policy: str,
        *,
        video: bool = False,
        push_to: str | None = None,
        known_anim_ids: tuple[int, ...] = (),
    ) -> None:
        self._known_anim_ids = known_anim_ids
        self.steps_by_move = Counter[tuple[int, bool]]()  # by animation, and whether a hit followed
        self.game, self._policy, self._video, self._push_to = game, policy, video, push_to
        self._dataset = dataset and writable_name(dataset)
        self._journal: Journal | None = None
        self._storer, self._storing = ThreadPoolExecutor(1), list[Future]()
        self._revision: Revision | None = None
        self.outcomes: list[str] = []
        self.steps = self.hits = self.presses = self.missed_steps = 0
        self._usual_turn_s = sys.getswitchinterval()
        sys.setswitchinterval(THREAD_TURN_S)
        if dataset:
            recover(game.setup.workspace, strict=False)

    def reset(self, max_steps: int, *, fresh: bool = False) -> Sample:
        if not 2 <= max_steps <= MAX_EPISODE_STEPS:
            raise RanniError(f"An episode has 2 to {MAX_EPISODE_STEPS:,} steps.")
        self._finish()
        self.game.get_ready(fresh=fresh)
        if self._dataset:
            game = self.game
            header = Header(
                protocol="siphon",
                dataset=self._dataset,
                host=game.setup.host,
                source=SIMULATED if game.simulated else "siphon",
                boss=game.setup.boss,
                policy=self._policy,
                step_hz=game.rules.step_hz,
                speed=game.speed,
                bindings=game.setup.bindings,
                recording_id=start_recording(game.link) if self._video else None,
                boss_assumed=game.boss_assumed,
                known_anim_ids=self._known_anim_ids,
                checks_senses=True,
                loadout=game.setup.loadout,
                roll_delay_s=game.roll_delay_s,
            )
            self._journal = Journal.create(header, game.setup.workspace)
        self._sample, self._reward = self.game.begin(max_steps), None
        return self._sample

    def step(self, choice: Choice, reward: Callable[[Sample], float] | None = None) -> Sample:
        before = self._sample
        self._write(before, choice._replace(actions=sorted(choice.actions))._asdict())
        self._sample = sample = self.game.step(choice.actions, choice.tap_steps)
        self._reward = reward and reward(sample)
        self.steps += sample.step - before.step
        self.missed_steps += sample.step - before.step - ("HeroHp" in sample.values)
        self.hits += bool(sample.damage_taken)
        self.presses += "dodge" in choice.actions
        # A bad read of the target can give the hero's own animation.
        anim_id = before.values.get("NpcAnimId")
        if anim_id is not None and anim_id != before.values.get("HeroAnimId"):
            self.steps_by_move[int(anim_id), bool(sample.damage_taken)] += 1
        if sample.outcome:
            self._write(sample, {})
            self.outcomes.append(sample.outcome)
            if sample.outcome != "timeout":
                self.let_go()
            if sample.outcome == "unknown" and "HeroHp" not in sample.values:
                note("The game stopped answering. What was recorded is kept.")
                self.game.link.await_server(RECONNECT_S)
                self.let_go()
        return sample

    def close(self) -> Played:
        """Keys come up first, since the rest can take a while."""
        with ExitStack() as stack:
            stack.callback(sys.setswitchinterval, self._usual_turn_s)
            stack.callback(self._storer.shutdown)
            stack.callback(self.game.close)
            self.let_go()
            self._finish()
        self._check_stored()
        counts = self.steps, self.hits, self.presses, self.missed_steps
        return Played(self._revision, self.outcomes, *counts)

    def _write(self, sample: Sample, choice: dict[str, Any]) -> None:
        if self._journal:
            self._journal.append(sample._asdict() | choice | {"reward": self._reward})

    def let_go(self) -> None:
        if self.game.actions:
            with suppress(RanniError):
                self.game.keyboard.hold(())

    def _finish(self) -> None:
        self._check_stored()
        journal, self._journal = self._journal, None
        if journal:
            if self._video:  # The download holds the server's mutex, so play cannot go on.
                self.let_go()
            whole = fetch_footage(journal, self.game.link)
            self._storing.append(self._storer.submit(self._store, journal, whole))

    def _check_stored(self) -> None:
        for future in [future for future in self._storing if future.done()]:
            self._storing.remove(future)
            future.result()

    def _store(self, journal: Journal, whole: bool) -> None:
        try:
            revision = store_journal(journal, self.game.setup.workspace, keep=not whole)
        finally:
            journal.release()
        self._revision = revision or self._revision
        if revision and self._push_to:
            from ranni_datasets.sharing.push import push

            try:
                push(revision, self._push_to)
            except RanniError as error:
                note(f"The episode is stored here, but was not pushed. {error}")


def play_episodes(
    recorder: Recorder,
    new_player: Callable[[], Callable[[Sample], Choice]],
    episodes: int | None,
    max_steps: int,
    *,
    fresh: bool = False,
) -> Played:
    """Play until enough episodes have ended, or until Ctrl-C. Either way the last one is stored."""
    try:
        with suppress(KeyboardInterrupt), panel("Live: Ctrl-C stops and saves") as show:
            while episodes is None or len(recorder.outcomes) < episodes:
                choose = new_player()
                sample = recorder.reset(max_steps, fresh=fresh)
                sample = recorder.step(choose(sample))
                while sample.outcome is None:
                    sample = recorder.step(choose(sample))
                    show(_status(recorder, sample))
    finally:
        played = recorder.close()
    return played


def _status(recorder: Recorder, sample: Sample) -> dict[str, str]:
    latest, outcomes = recorder.game.sampler.latest, recorder.outcomes
    return {
        "hero HP": f"{latest.get('HeroHp', 0):,} of {latest.get('HeroMaxHp', 0):,}",
        "boss HP": f"{latest.get('NpcHp', 0):,} of {latest.get('NpcMaxHp', 0):,}",
        "rate": f"{sample.step / sample.clock_s:.1f} a second, {recorder.missed_steps} missed",
        "steps": f"{recorder.steps:,}, with {recorder.hits:,} hits",
        "episodes": f"{len(outcomes)} ({outcomes.count('won')} won, {outcomes.count('died')} died)",
    }
