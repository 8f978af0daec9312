"""`ingest record` and `ingest trace`."""

import json
import random
from contextlib import closing, suppress
from pathlib import Path
from time import time

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import USUAL_DODGE_PROB, USUAL_EPISODE_STEPS, USUAL_STEP_HZ
from ranni_datasets.outputs import check_outputs, refusal
from ranni_datasets.ui.console import note, panel
from ranni_datasets.util.files import write_bytes
from ranni_datasets.writer import writable_name
from ranni_ingest.clock import Ticker
from ranni_ingest.siphon.game import Game, Rules, Sample
from ranni_ingest.siphon.link import Link
from ranni_ingest.siphon.recorder import Choice, Played, Recorder, play_episodes
from ranni_ingest.siphon.roll_timing import match_usual_timing
from ranni_ingest.siphon.settings import Setup
from ranni_ingest.step_rate import check_stated_step_hz

TRACE_HZ = 10
MAX_TRACE_S = 3600


def record(
    dataset: str,
    setup: Setup | None = None,
    *,
    policy: str = "human",
    dodge_prob: float | None = None,
    episodes: int | None = None,
    steps: int | None = None,
    step_hz: float = USUAL_STEP_HZ,
    game_speed: float | None = None,
    video: bool | None = None,
    push_to: str | None = None,
    seed: int | None = None,
    correct_timing: bool = True,
) -> Played:
    """Record a person, or random dodges with forward held and HP refilled.

    `steps` limits each episode. Given alone it means one episode; with neither limit, recording
    goes on until Ctrl-C. Random play has no video unless it is asked for. Unless
    `correct_timing` is off, it first times some rolls, as `rl play` does.
    """
    writable_name(dataset)
    setup, human = setup or Setup.load(), policy == "human"
    if policy not in ("human", "random"):
        raise RanniError(f"There is no policy {policy!r}. Choose human or random, or `rl play`.")
    if human and (dodge_prob is not None or video is False):
        raise RanniError(
            "--dodge-prob and --no-video need --policy random. A person's keys come with the video."
        )
    if human and not correct_timing:
        raise RanniError(
            "--no-correct-timing needs --policy random. A person's keys are not moved."
        )
    chance = USUAL_DODGE_PROB if dodge_prob is None else dodge_prob
    if not 0 <= chance <= 1:
        raise RanniError(f"--dodge-prob must be from 0 to 1, not {chance:g}.")
    draws = random.Random(seed)

    def dodge_at_random(_: Sample) -> Choice:
        if draws.random() < chance:
            return Choice(("move_forward", "dodge"), chance, chance)
        return Choice(("move_forward",), chance, 1 - chance)

    options = {"needed": ["HeroSp"]} if human else {"refund_player_hp": True, "teleport": True}
    check_stated_step_hz(step_hz)
    rules = Rules.parse({"step_hz": step_hz, "game_speed": game_speed, **options}, "The options")
    video = human or bool(video)
    game = Game(setup, rules, () if human else ("move_forward", "dodge"), frames=video)
    with closing(game):
        if correct_timing and not human:
            match_usual_timing(game)
        return play_episodes(
            Recorder(game, dataset, policy, video=video, push_to=push_to or setup.push_to),
            lambda: (lambda _: Choice()) if human else dodge_at_random,
            episodes or (steps and 1),
            steps
            or (max(round(setup.max_episode_s * step_hz), 2) if human else USUAL_EPISODE_STEPS),
        )


def trace(
    out: Path | str,
    setup: Setup | None = None,
    *,
    seconds: float = MAX_TRACE_S,
    force: bool = False,
) -> int:
    """Record a walk round the arena's edge, for `features arena`. Returns the sample count.

    The file is brought up to date every second, and on Ctrl-C. A walk cannot be repeated, so
    not even an earlier trace is replaced without `force`.
    """
    out, setup = Path(out), setup or Setup.load()
    check_outputs({"ingest trace": out}, force=True)
    if not force and out.exists() and out.stat().st_size:
        raise refusal(out, "exists")
    samples, started_s = list[str](), time()

    def save() -> None:
        metadata = {"sample_rate": TRACE_HZ, "start_time": started_s, "end_time": time()}
        metadata |= {"duration": time() - started_s, "total_samples": len(samples)}
        head = json.dumps({"metadata": metadata, "boss_path": []})[:-1]
        write_bytes(out, f'{head}, "player_path": [{", ".join(samples)}]}}'.encode())

    with closing(Link(setup.host)) as link:
        link.initialise(setup.memory, keys=False, frames=False)
        note("Walk all the way round the edge, then press Ctrl-C.")
        ticker = Ticker(1 / TRACE_HZ, link.clock)
        try:
            with suppress(KeyboardInterrupt), panel("Tracing") as show:
                while ticker.tick < min(seconds, MAX_TRACE_S) * TRACE_HZ:
                    ticker.wait()
                    x, y = link.read("HeroGlobalPosX"), link.read("HeroGlobalPosY")
                    if x is not None and y is not None:
                        place = {"global_x": x, "global_y": y, "local_x": x, "local_y": y}
                        place |= {
                            "timestamp": link.clock.now_s() - ticker.started_s,
                            "chunk_x": 0,
                            "chunk_y": 0,
                        }
                        samples.append(json.dumps(place))
                        show({"position": f"{x:.1f}, {y:.1f}", "samples": f"{len(samples):,}"})
                        if len(samples) % TRACE_HZ == 0:
                            save()
        finally:
            if samples:
                save()
    if not samples:
        raise RanniError("The hero's position could not be read. `ingest doctor` says why.")
    return len(samples)
