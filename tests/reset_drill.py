"""Fights that end in turn in a death, a win and a timeout, with each reset judged by the game."""

import io
import random
from contextlib import closing, redirect_stderr
from pathlib import Path
from typing import NamedTuple

from ranni_ingest.siphon.game import Game, Rules
from ranni_rl import Faults, StandIn

ENDINGS = ("died", "won", "timeout")
MOVES = ("move_forward", "move_back", "move_left", "move_right")


class Reset(NamedTuple):
    after: str
    good: bool  # in the fight, locked on, with the boss unhurt, no menu open and no key down
    retried: bool
    hero_hurt: bool
    game_s: float


def drill(
    folder: Path, boss: str, sensitivity: float, count: int, character: str = "level1"
) -> list[Reset]:
    """It starts at the site of grace, on a server that has never had a target."""
    recorder = folder / "recorder.toml"
    recorder.write_text(f"[episodes.{boss}]\nsave_file_dir = 'C:'\nsave_file_name = 'before.sl2'")
    faults = Faults(player="absent", mouse_sensitivity=sensitivity, wrong_target_prob=0.01)
    seed = round(100 * sensitivity)
    options = {"boss": boss, "character": character, "faults": faults, "seed": seed}
    rng, resets, outcome = random.Random(seed), [], "start"
    with StandIn(clock="virtual", start="grace", workspace=folder, **options) as game:
        setup = game.setup(recorder=recorder, restore_save=True)
        with closing(Game(setup, Rules(), [*MOVES, "attack"])) as live:
            for number in range(count):
                faults.failed_entries = int(number % 10 == 9)
                resets.append(_reset(game, live, outcome))
                outcome = _fight(game, live, ENDINGS[number % len(ENDINGS)], rng)
    return resets


def _reset(game: StandIn, live: Game, after: str) -> Reset:
    started_s = game.clock.now_s()
    with redirect_stderr(io.StringIO()) as notes:
        live.get_ready(fresh=True)
    with game.now() as world:
        whole = world.boss.hp == world.boss_file.hp
        ready = world.camera.locked_on and not (world.menu.page or game.machine.keys_down)
        good = world.stage == "fight" and whole and ready
        hurt = world.hero.hp < world.character.hp
    retried = "Trying the reset again" in notes.getvalue()
    return Reset(after, good, retried, hurt, game.clock.now_s() - started_s)


def _fight(game: StandIn, live: Game, ending: str, rng: random.Random) -> str:
    """The hero runs about for up to 11 s. The boss or the edge may end that sooner."""
    steps = rng.randint(10, 100)
    sample, held = live.begin(steps), "move_forward"
    while sample.outcome is None:
        if sample.step >= steps - 5 and ending != "timeout":
            with game.now() as world:
                (world.hero if ending == "died" else world.boss).hp = 0
        held = rng.choice(MOVES) if sample.step > 20 and rng.random() < 0.1 else held
        sample = live.step([held])
    return sample.outcome
