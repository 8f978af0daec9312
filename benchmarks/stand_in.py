"""The stand-in against the real episodes, and policies in it. All goes through the Siphon client.

python benchmarks/stand_in.py match ../shared/data/margit
python benchmarks/stand_in.py score runs/dodge runs/fight --character level1
"""

import argparse
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from measure import print_table
from scipy.stats import binomtest, bootstrap

from ranni_datasets import Revision
from ranni_datasets.splits import fold_of
from ranni_datasets.ui.console import with_interval
from ranni_ingest import import_files, record
from ranni_ingest.siphon.game import Game, Rules, Sample
from ranni_ingest.siphon.recorder import Choice, Played, Recorder, play_episodes
from ranni_models.runtime import start_jax
from ranni_rl import StandIn, play
from ranni_rl.tasks.boss.run import BossRun

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from random_play_figures import cooldown_gaps, figures, move_distance

STEPS, FIGHT_STEPS = 1024, 5400
# By the start of a figure's name: how far it may be off, and whether that is a share of the real.
TARGETS = {
    "hits": (0.1, True),
    "never": (0.1, True),
    "press": (0.12, False),
    "combo": (0.12, False),
}
TARGETS["early"] = (0.12, False)
Script = Callable[[Sample], list[str]]


def clean_steps(revision: Revision, folds: range | None = None) -> pl.DataFrame:
    unflagged = pl.col("flags").list.len() == 0
    ids = revision.polars("episodes").filter(unflagged).collect()["episode_id"]
    kept = [id for id in ids if folds is None or fold_of(id) in folds]
    return revision.polars().filter(unflagged, pl.col("episode_id").is_in(kept)).collect()


def shown(draws: np.ndarray, digits: int = 2) -> str:
    return with_interval(draws[0], tuple(np.nanquantile(draws[1:], [0.025, 0.975])), digits)


def match(options: argparse.Namespace, folder: Path) -> None:
    real = import_files(options.paths, "real", workspace=folder)
    for seed in range(options.episodes):  # A new fight each time, as in the real ones.
        with StandIn(clock="virtual", seed=options.seed + seed, workspace=folder) as game:
            # The stand-in's input lag was fitted to presses that were not moved.
            usual = {"policy": "random", "episodes": 1, "correct_timing": False}
            played = record("ours", game.setup(), seed=options.seed + seed, **usual)
    assert played.revision
    tables = (
        clean_steps(played.revision),
        clean_steps(real, range(1)),
        clean_steps(real, range(1, 5)),
    )
    ours, held_out, fitted = map(figures, tables)
    rows = []
    for name, theirs in held_out.items():
        for start, (limit, relative) in TARGETS.items():
            if name.startswith(start):
                met = abs(ours[name][0] - theirs[0]) <= limit * (theirs[0] if relative else 1)
                cells = (shown(x[name], 1 if relative else 2) for x in (ours, held_out, fitted))
                rows.append((name, *cells, f"{limit:.0%}" if relative else limit, met))
    apart = [move_distance(ours, theirs)[0] for theirs in (held_out, fitted)]
    rows.append(
        ("attack frequencies, total variation", "", *np.round(apart, 3), 0.08, apart[0] <= 0.08)
    )
    apart = [move_distance(ours, theirs, "any")[0] for theirs in (held_out, fitted)]
    rows.append(("the same, with footwork", "", *np.round(apart, 3), 0.08, apart[0] <= 0.08))
    print_table(("figure", "stand-in", "fold 0", "folds 1-4", "target", "met on fold 0"), rows)
    gaps = [cooldown_gaps(table) for table in tables[:2]]
    rows = [
        (
            str(id),
            *(
                " / ".join(f"{x:.0f}" for x in np.quantile(side[id], [0.05, 0.5]))
                if len(side[id])
                else ""
                for side in gaps
            ),
        )
        for id in gaps[0]
    ]
    print_table(
        ("move", "stand-in", "fold 0"), rows, "Steps between starts: 5th percentile / median"
    )


def scripts(fight: bool, seed: int) -> dict[str, Script]:
    draws = np.random.default_rng(seed)
    if fight:
        return {
            "attack blindly": lambda now: ["attack"] * (now.step % 2),
            "attack, and roll at random": lambda now: (
                ["dodge"] if draws.random() < 0.1 else ["attack"] * (now.step % 2)
            ),
        }
    return {
        "never dodge": lambda _: [],
        "random, 0.1": lambda _: ["dodge"] * (draws.random() < 0.1),
        "every 7th step": lambda now: ["dodge"] * (now.step % 7 == 0),
    }


def play_script(game: StandIn, script: Script, fight: bool, dataset: str, episodes: int) -> Played:
    actions = ["move_forward", "dodge", *["attack"] * fight]
    rules = Rules(refund_player_hp=not fight, teleport=True)
    with closing(live := Game(game.setup(), rules, actions)):
        return play_episodes(
            Recorder(live, dataset, "script"),
            lambda: lambda now: Choice(["move_forward", *script(now)]),
            episodes,
            FIGHT_STEPS if fight else STEPS,
            fresh=fight,
        )


def summary(played: Played, boss_hp: int) -> tuple:
    assert played.revision
    steps = played.revision.polars().group_by("episode_id", maintain_order=True)
    sums = steps.agg(pl.len(), (pl.col("damage_taken") > 0).sum(), pl.sum("damage_dealt")).collect()
    lengths, hits, dealt = (sums[x].to_numpy().astype(float) for x in sums.columns[1:])

    def ratio(top: np.ndarray, bottom: np.ndarray, digits: int) -> str:
        if not top.any():
            return "0"
        found = bootstrap(
            (top, bottom), lambda a, b: a.sum() / b.sum(), paired=True, method="percentile", rng=0
        )
        return with_interval(top.sum() / bottom.sum(), tuple(found.confidence_interval), digits)

    wins = binomtest(played.outcomes.count("won"), len(played.outcomes))
    return (
        ratio(1000 * hits, lengths, 1),
        round(1000 * played.presses / played.steps),
        ratio(100 * dealt / boss_hp, np.ones(len(dealt)), 1),
        with_interval(100 * wins.statistic, tuple(100 * np.array(wins.proportion_ci())), 0),
    )


def score(options: argparse.Namespace, folder: Path) -> None:
    start_jax()
    for index, run in enumerate(map(BossRun.open, options.paths)):
        fight, rows = not run.REFILLS_HP, []
        character = options.character if fight else "recorded"
        for name, script in {str(run.folder): None, **scripts(fight, options.seed)}.items():
            settings = {"boss": options.boss, "character": character, "seed": options.seed}
            with StandIn(clock="virtual", workspace=folder, **settings) as game:
                dataset, started_s = f"d{index}-{len(rows)}", time.process_time()
                if script:
                    played = play_script(game, script, fight, dataset, options.episodes)
                else:
                    limits = {
                        "episodes": options.episodes,
                        "steps": FIGHT_STEPS if fight else STEPS,
                    }
                    played, _ = play(
                        run, game.setup(), dataset=dataset, seed=options.seed, **limits
                    )
                pace = round(game.clock.now_s() / (time.process_time() - started_s))
            rows.append((name, *summary(played, game.world.boss_file.hp), pace))
        header = "who", "hits per 1,000", "presses", "% of boss's HP", "% won", "game s per CPU s"
        print_table(header, rows, f"{options.boss}, {character}, {options.episodes} episodes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["match", "score"])
    parser.add_argument("paths", nargs="+", type=Path, help="the real episodes, or run folders")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--boss", default="margit", help="for score")
    parser.add_argument("--character", default="level1", help="for the score of a fight run")
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        (match if options.part == "match" else score)(options, Path(folder))


if __name__ == "__main__":
    main()
