"""`rl play`: a policy in the running game."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import NamedTuple

import numpy as np

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import USUAL_EPISODE_STEPS
from ranni_datasets.ui.console import note
from ranni_datasets.writer import writable_name
from ranni_ingest.siphon.footage import FrameStream
from ranni_ingest.siphon.game import Game, Sample
from ranni_ingest.siphon.recorder import Choice, Played, Recorder, play_episodes
from ranni_ingest.siphon.settings import Setup
from ranni_rl.live.adapter import Player
from ranni_rl.live.calibration import Stopwatch, Timing, calibrate
from ranni_rl.runs.run import RunLike
from ranni_rl.tasks.boss.live_boss import MoveWatch, live_dataset, live_rules
from ranni_rl.tasks.boss.run import BossRun


class PlayResult(NamedTuple):
    played: Played
    timing: Timing | None


def play(
    run: RunLike,
    setup: Setup | None = None,
    *,
    dataset: str | None = None,
    episodes: int | None = None,
    steps: int | None = None,
    explore: float = 0,
    correct_timing: bool = True,
    game_speed: float | None = None,
    video: bool = False,
    push_to: str | None = None,
    seed: int | None = None,
) -> PlayResult:
    """Play, and store each step with its action's probability.

    `explore` is the probability of flipping each key. Limits are as in `ranni_ingest.record`.
    """
    run = BossRun.open(run)
    boss = run.provenance.boss
    setup = setup.expecting(boss) if setup else Setup.load(expected_boss=boss)
    config, dataset = run.config, writable_name(dataset or live_dataset(run, setup.boss))
    can_die = not run.REFILLS_HP
    if setup.boss != boss:
        note(f"{run.folder} learned {boss}, and is to play {setup.boss}.")
    if not 0 <= explore <= 0.5:
        raise RanniError(f"--explore must be from 0 to 0.5, not {explore:g}.")
    size, rng = run.frame_size, np.random.default_rng(seed)
    blank_frame = np.zeros((size[1], size[0], 3), np.uint8) if size else None
    timer = run.roll_timer if correct_timing and not explore else None
    policy, tap = timer or (run.policy, run.tap)
    player = Player(policy, tap, setup.profile, rng, blank_frame)
    rules, flip_probs = live_rules(run, game_speed=game_speed), explore * run.actions.mask
    with ExitStack() as stack:
        game = stack.enter_context(
            closing(Game(setup, rules, run.actions.used, frames=video or bool(size)))
        )
        stream = stack.enter_context(closing(FrameStream(game.link, *size))) if size else None
        if stream:
            stream.latest()  # The first is waited for before an episode's clock starts.
        recorder = Recorder(
            game,
            dataset,
            config.task,
            video=video,
            push_to=push_to or setup.push_to,
            known_anim_ids=run.known_anim_ids,
        )
        stopwatch = Stopwatch(run.twin) if correct_timing and not run.tap else None
        timing = calibrate(game, run.twin, stopwatch) if stopwatch else None
        moves = MoveWatch(run, recorder)

        def new_player() -> Callable[[Sample], Choice]:
            moves.report()
            player.reset()
            if stopwatch:  # Each episode's attacks refine the step rate for the next.
                stopwatch.restart()
                game.rules = game.rules.model_copy(update={"step_hz": stopwatch.step_hz()})

            def choose(sample: Sample) -> Choice:
                if stopwatch and setup.profile.is_flinch(sample.values.get("NpcAnimId", -1)):
                    stopwatch.restart()  # The move underneath may end unseen.
                elif stopwatch:
                    stopwatch.see(sample.values, sample.clock_s * game.speed)
                return player.choose(sample, stream.latest()[0] if stream else None, flip_probs)

            return choose

        longest = round(setup.max_fight_s * game.rules.step_hz) if can_die else USUAL_EPISODE_STEPS
        played = play_episodes(
            recorder, new_player, episodes or (steps and 1), steps or longest, fresh=can_die
        )
    if unknown := moves.report():
        played = played._replace(unknown_moves=unknown.model_dump())
    return PlayResult(played, timing and timing._replace(step_hz=game.rules.step_hz))
