"""Live play against the stand-in: timings through real gRPC, and scores on its virtual clock."""

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from measure import print_table, served
from scipy.stats import chi2

from ranni_datasets import open_dataset
from ranni_datasets.selection import all_episodes
from ranni_datasets.ui.console import tracked, with_interval
from ranni_ingest import Setup, record
from ranni_ingest.siphon.footage import FrameStream
from ranni_ingest.siphon.game import Game, Rules
from ranni_ingest.siphon.recorder import Choice, Played, Recorder
from ranni_models import train_clone
from ranni_models.observations.actions import KEYS
from ranni_models.runtime import start_jax
from ranni_models.twin.fitting.abilities import with_measured_abilities
from ranni_models.twin.tables import SHIPPED_TWIN, Twin
from ranni_rl import EldenRingEnv, Faults, Run, StandIn, play, train
from ranni_rl.live.adapter import OnlinePolicy, choice_of
from ranni_rl.stand_in.game import characters
from ranni_rl.tasks.boss.run import BossRun

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from bouts import drill

FORWARD, ROLL = Choice(["move_forward"]), Choice(["move_forward", "dodge"])


@contextmanager
def stand_in(options: str, folder: Path) -> Iterator[Setup]:
    with served(options) as host:
        yield Setup.load(host, workspace=folder)


@contextmanager
def in_process(folder: Path, hidden_speed: float = 1, seed: int = 0) -> Iterator[Setup]:
    faults = Faults(hidden_speed=hidden_speed)
    with StandIn(clock="virtual", faults=faults, seed=seed, workspace=folder) as game:
        yield game.setup()


@contextmanager
def recording(setup: Setup, step_hz: float) -> Iterator[Recorder]:
    game = Game(
        setup, Rules(step_hz=step_hz, refund_player_hp=True, teleport=True), [*ROLL.actions]
    )
    with closing(Recorder(game, f"at{step_hz}", "random")) as recorder:
        yield recorder


def speed(run: BossRun, folder: Path) -> None:
    with stand_in("", folder) as setup:
        follower, keys = OnlinePolicy(*run.policy, setup.profile), np.zeros(len(KEYS), bool)
        with recording(setup, 1000) as recorder:  # So fast a clock never waits.
            recorder.reset(10**6)
            started_s = time.perf_counter()
            for step in range(200):
                recorder.step(FORWARD if step % 10 else ROLL)
            unpaced_hz = 200 / (time.perf_counter() - started_s)
        with recording(setup, 9) as recorder:
            sample, woke_ms, late_ms, deciding_ms = recorder.reset(10**6), [], [], []
            for _ in range(300):
                started_s = time.perf_counter()
                chances = follower.see(sample, keys)
                choice = choice_of(keys := chances > 0.5, chances)
                deciding_ms.append(1000 * (time.perf_counter() - started_s))
                sample = recorder.step(choice)
                woke_ms.append(1000 * recorder.game.ticker.late_s)
                late_ms.append(1000 * (sample.clock_s - sample.step / 9))
    jitter_ms = np.abs(late_ms - np.median(late_ms))
    rows = [
        ("steps a second, unpaced", unpaced_hz),
        ("policy latency, median ms", np.median(deciding_ms)),
        ("policy latency, 99th percentile", np.quantile(deciding_ms, 0.99)),
        ("clock jitter, 99th percentile ms", np.quantile(woke_ms, 0.99)),
        ("jitter after a step's reads, the same", np.quantile(jitter_ms, 0.99)),
    ]
    print_table(
        ("measure", "value"), [(name, round(float(x), 2)) for name, x in rows], "At 4 ms a read"
    )


@contextmanager
def frame_costs() -> Iterator[list[tuple[float, float]]]:
    """For each frame that a step takes: the step's own CPU time, and the frame's age, in ms."""
    costs, latest = [], FrameStream.latest

    def timed(stream: FrameStream) -> tuple[np.ndarray, float]:
        started_s = time.thread_time()
        frame, age_s = latest(stream)
        costs.append((1000 * (time.thread_time() - started_s), 1000 * age_s))
        return frame, age_s

    with patch.object(FrameStream, "latest", timed):
        yield costs


def frames(steps: int, folder: Path) -> None:
    """Play in real time from a 4K stream."""
    with in_process(folder) as setup:
        filmed = record("filmed", setup, policy="random", video=True, episodes=4, steps=64).revision
    assert filmed
    config = {"inputs": "frames", "updates": 2}  # Its skill does not change its cost.
    train_clone(filmed, folder / "clone", test_fold=None, config=config)

    def clone(setup: Setup) -> int:
        played, _ = play(folder / "clone", setup, dataset="4k", steps=steps, correct_timing=False)
        return played.missed_steps

    def gymnasium(frame_size: tuple[int, int] | None, setup: Setup) -> int:
        with closing(EldenRingEnv(setup, frame_size=frame_size, max_steps=steps)) as env:
            (_, info), taken = env.reset(), 0
            while not info["outcome"]:
                *_, info = env.step(taken % 10 == 0)
                taken += "HeroHp" in info["values"]
        return info["step"] - taken

    rows = []
    players = {
        "rl play, a frame clone": clone,
        "Gymnasium, 256x144": partial(gymnasium, (256, 144)),
        "Gymnasium, no frames": partial(gymnasium, None),  # what a busy machine misses anyway
    }
    for name, missed_by in players.items():
        with stand_in("--frame-height 2160", folder) as setup, frame_costs() as costs:
            missed = missed_by(setup)
        medians = np.median(costs, axis=0).round(2).tolist() if costs else [None, None]
        rows.append((name, steps, missed, *medians))
    header = ("who", "steps", "missed", "frame's CPU in the step, median ms", "its age, median ms")
    print_table(header, rows, "With frames at 4K")


def memory(steps: int, folder: Path) -> None:
    rows = []
    with stand_in("--speed 20", folder) as setup, recording(setup, 50) as recorder:
        sample = recorder.reset(8192)
        for step in tracked(range(1, steps + 1), "Recording"):
            sample = recorder.reset(8192) if sample.outcome else sample
            sample = recorder.step(FORWARD if step % 10 else ROLL)
            if step % (steps // 5) == 0:
                rows.append((step, int(Path("/proc/self/statm").read_text().split()[1]) // 256))
    print_table(("steps", "resident MB"), rows, "While recording")


def hits(played: Played) -> str:
    bounds = chi2.ppf([0.025, 0.975], [2 * played.hits, 2 * played.hits + 2]) * 500 / played.steps
    return with_interval(1000 * played.hits / played.steps, tuple(bounds), 1)


def skill(folder: Path, episodes: int) -> Run:
    """Record, train and play, with the game at the recorded speed, slower and faster."""
    with in_process(folder) as setup:
        random = record("d", setup, policy="random", episodes=episodes, seed=0)
    rows: list[tuple] = [("random play", 1, 9, hits(random), random.steps, random.missed_steps)]
    run = train("d", folder / "run", {"test_fold": None}, workspace=folder)
    for factor in (1, 0.85, 1.15):
        with in_process(folder, factor, seed=1) as setup:
            played, timing = play(run, setup, dataset=f"at{factor}", episodes=10, seed=0)
        rows.append(
            (
                "policy",
                factor,
                timing and timing.step_hz,
                hits(played),
                played.steps,
                played.missed_steps,
            )
        )
    header = ("who", "game's speed", "rate used", "hits per 1,000 (95%)", "steps", "missed")
    print_table(header, rows, "Against the stand-in")
    return run


def abilities(folder: Path) -> None:
    """Drill the stand-in's hero, and set what is measured beside its rules."""
    shipped, hero = Twin.load(SHIPPED_TWIN), characters.CHARACTERS["recorded"]
    true = {
        "run_speed": characters.RUN_SPEED,
        "sprint_speed": characters.SPRINT_SPEED,
        "roll_distance": hero.roll.distance,
        "roll_stamina": characters.ROLL_STAMINA,
        "stamina_per_s": characters.STAMINA_PER_S,
        "attack_stamina": hero.weapon.light.stamina,
        "attack_windup_s": hero.weapon.light_frames[0] / 30,
    }
    with in_process(folder) as setup:
        env = EldenRingEnv(setup, actions="move", attacks=True, dataset="drill", max_steps=20_000)
        with closing(env):
            _, info = env.reset(options={"fresh": False})
            while not info["outcome"]:
                *_, info = env.step(np.array(drill(info["step"]), np.int8))
    fitted = with_measured_abilities(shipped, all_episodes(open_dataset("drill", folder)))
    rows = [(name, true.get(name), *rest) for name, *rest in fitted.abilities.rows()]
    print_table(("ability", "true", *fitted.abilities.columns[1:]), rows, "From the stand-in")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["skill", "speed", "frames", "abilities", "memory"]
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--episodes", type=int, default=20, help="of random play, for skill")
    parser.add_argument("--run", help="a dodge run for speed, if skill is left out")
    options = parser.parse_args()
    start_jax()
    with TemporaryDirectory() as name:
        folder, run = Path(name), options.run
        if "skill" in options.parts:
            run = skill(folder, options.episodes)
        if "speed" in options.parts:
            speed(BossRun.open(run), folder)
        if "frames" in options.parts:
            frames(500, folder)
        if "abilities" in options.parts:
            abilities(folder)
        if "memory" in options.parts:
            memory(100_000, folder)


if __name__ == "__main__":
    main()
