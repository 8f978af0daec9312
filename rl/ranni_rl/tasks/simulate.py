"""`rl simulate`: a policy's play in its twin, stored as simulated episodes."""

from collections.abc import Iterator
from operator import itemgetter

import jax
import numpy as np

from ranni_datasets.episodes.episode import NUMERIC_COLUMNS, Episode, build_episode
from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import USUAL_EPISODE_STEPS
from ranni_datasets.revision import Revision
from ranni_datasets.schema import SIMULATED
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import tracked
from ranni_datasets.writer import add_episodes, writable_name
from ranni_models.evaluation.twin_rows import BATCH_EPISODES
from ranni_models.observations.actions import DODGE, KEYS
from ranni_models.observations.raw import UNKNOWN_ANIM_ID
from ranni_models.twin.record import trajectory_episodes
from ranni_models.twin.sim import dodge
from ranni_models.twin.sim.params import twin_params
from ranni_models.twin.sim.rollout import FightTrajectory, play_fights
from ranni_rl.runs.run import RunLike
from ranni_rl.tasks.boss.run import BossRun
from ranni_rl.tasks.fight import MAX_FIGHT_S


def simulate(
    run: RunLike,
    dataset: str,
    *,
    episodes: int = 20,
    seed: int = 0,
    workspace: Workspace = None,
) -> Revision:
    """Add the policy's play in its twin to a dataset. The same seed gives the same episodes."""
    run, dataset = BossRun.open(run), writable_name(dataset)
    if episodes < 1:
        raise RanniError(f"--episodes must be at least 1, not {episodes}.")
    play, name = _dodges if run.config.task == "dodge" else _fights, run.folder.resolve().name
    firsts = range(0, episodes, BATCH_EPISODES)
    seeds = np.random.default_rng(seed).integers(2**31, size=len(firsts)).tolist()
    played = (
        episode
        for first, own in tracked([*zip(firsts, seeds, strict=True)], "Simulating")
        for episode in play(run, min(episodes - first, BATCH_EPISODES), own, f"{name}-seed{own}")
    )
    return add_episodes(dataset, played, message=f"Simulate {name}", workspace=workspace)


def _dodges(run: BossRun, count: int, seed: int, name: str) -> Iterator[Episode]:
    played = dodge.simulate(twin_params(run.twin), run.policy_without_frames, BATCH_EPISODES, seed)
    kept = dodge.Trajectory(*(column[:count] for column in played))
    return trajectory_episodes(kept, run.twin, name, run.config.task)


def _fights(run: BossRun, count: int, seed: int, name: str) -> Iterator[Episode]:
    steps = USUAL_EPISODE_STEPS if run.REFILLS_HP else round(MAX_FIGHT_S * run.twin.step_hz)
    policy, params = run.policy_without_frames, run.fight_params
    chunks = play_fights(params, policy, count, seed, steps, refill_hp=run.REFILLS_HP)
    parts, states = zip(*chunks, strict=True)
    played = jax.tree.map(lambda *x: np.concatenate(x, axis=1), *parts)
    for index in range(count):
        rows = jax.tree.map(itemgetter((index, played.valid[index])), played)
        died, won = (hp[index] <= 0 for hp in (states[-1].hero_hp, states[-1].boss_hp))
        ends = np.arange(len(rows.valid)) == len(rows.valid) - 1
        columns = _columns(rows) | {
            "hero_hp": np.ceil(rows.raw.hero_hp_frac * params.hero_hp - 1e-3),
            "boss_hp": np.ceil(rows.raw.boss_hp_frac * params.boss_hp - 1e-3),
            "terminated": ends & (died or won),
        }
        yield build_episode(
            columns,
            source=SIMULATED,
            source_name=f"{name}-{index}",
            boss=run.provenance.boss,
            step_hz=run.twin.step_hz,
            outcome="died" if died else "won" if won else "timeout",
            actions={key: rows.keys[:, KEYS.index(key)] for key in run.actions.used},
            policy=run.config.task,
        )


def _columns(rows: FightTrajectory) -> dict[str, np.ndarray]:
    """The fields that are named as a column of `steps`."""
    fields = rows.raw._asdict() | rows.info._asdict() | {"dodge": rows.keys[:, DODGE]}
    return {
        name: np.where(x == UNKNOWN_ANIM_ID, np.nan, x) if name.endswith("anim_id") else x
        for name, x in fields.items()
        if name in NUMERIC_COLUMNS
    }
