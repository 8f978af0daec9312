"""Training and judging the dodge, move and fight tasks."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from ranni_datasets.ui.console import note
from ranni_rl.boss.random_play import check_against_random as check_against_random
from ranni_rl.ppo.learner import Ppo
from ranni_rl.runs.registry import Connection
from ranni_rl.runs.run import Run
from ranni_rl.tasks.boss.fight_env import FightEnvironment
from ranni_rl.tasks.boss.shaper_models import load_shapers
from ranni_rl.tasks.boss.twin_scores import assess as assess
from ranni_rl.tasks.dodge.environment import DodgeEnvironment


@contextmanager
def open_ppo(run: Run, connection: Connection) -> Iterator[Ppo]:
    config, shapers = run.card.config, load_shapers(run)
    if not config.live:
        env = (
            DodgeEnvironment(run.twin, config) if config.task == "dodge" else FightEnvironment(run)
        )
        yield Ppo(env, config, shapers)
        return
    from ranni_ingest.siphon.game import Game
    from ranni_ingest.siphon.recorder import Recorder
    from ranni_rl.live.adapter import task_actions, task_rules
    from ranni_rl.live.calibration import calibrate
    from ranni_rl.ppo.async_learner import AsyncPpo
    from ranni_rl.tasks.boss.live_boss import known_anim_ids, training_setup
    from ranni_rl.tasks.boss.live_env import LiveBossEnvironment
    from ranni_rl.tasks.boss.play import live_dataset

    setup = training_setup(run, connection)
    rules, dataset = (
        task_rules(config, step_hz=run.provenance.step_hz),
        connection.record or live_dataset(run, setup.boss),
    )
    with (
        closing(Game(setup, rules, task_actions(config.task))) as game,
        closing(
            Recorder(
                game,
                dataset,
                config.task,
                push_to=setup.push_to,
                known_anim_ids=known_anim_ids(run),
            )
        ) as recorder,
    ):
        ppo = AsyncPpo(LiveBossEnvironment(run, recorder), config, shapers)
        if config.correct_timing:
            calibrate(game, run.twin)
        note(f"Every step is stored in '{dataset}'.")
        yield ppo


def describe(metrics: dict[str, float]) -> str:
    blows = f" and {metrics['blows_per_1000']:.0f} blows" if metrics.get("blows_per_1000") else ""
    return f"{metrics['hits_per_1000']:.1f} hits{blows} per 1,000 steps"
