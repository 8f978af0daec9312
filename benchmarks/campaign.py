"""From no data to a dead boss, in the stand-in and through the Siphon client.

python benchmarks/campaign.py twin --boss margit --character vagabond --game-hours 2 --seed 0
python benchmarks/campaign.py live --game-hours 2    # PPO in the game itself, with no twin
python benchmarks/campaign.py dodge --game-hours 1   # dodging alone, from random play
"""

import argparse
import json
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from measure import print_table
from PIL import Image
from scipy.stats import gamma

from ranni_datasets.game.profile import USUAL_EPISODE_STEPS, USUAL_STEP_HZ
from ranni_datasets.ui.console import with_interval
from ranni_ingest import record
from ranni_models.evaluation.intervals import share_interval
from ranni_models.runtime import start_jax
from ranni_rl import StandIn, play, run_campaign, train
from ranni_rl.stand_in.picture import draw
from ranni_rl.tasks.fight import MAX_FIGHT_S

JUDGING_SEEDS = 1000  # added to the seed, so that the judged fights are fresh
PLAY_SHARE = 0.5  # of live PPO's game time, at first; deaths and resets take about the rest
DODGING_EPISODES = 30
GIF_SIZE, GIF_STEP_S, GIF_FRAMES = (560, 315), 0.08, 250


def learn(options: argparse.Namespace, game: StandIn, out: Path) -> str:
    """Returns what the twin predicted, if there is one."""
    if options.method == "live":
        steps = round(options.game_hours * 3600 * options.play_share * USUAL_STEP_HZ)
        config = {"task": "fight", "character": options.character, "total_timesteps": steps}
        train(None, out, config | {"seed": options.seed}, setup=game.setup(), workspace=out.parent)
        return ""
    asked = {key: getattr(options, key) for key in ("character", "game_hours", "seed", "config")}
    best = run_campaign(game.setup(), out, **asked).best
    return best.predicted if best else ""


def film(game: StandIn, frames: list[np.ndarray]) -> None:
    def take() -> None:
        with game.now() as world:
            if world.stage == "fight" or (world.stage == "won" and world.stage_s < 2):
                frames.append(draw(world, *GIF_SIZE)[..., ::-1])

    game.clock.repeat(GIF_STEP_S, take)


def write_gif(options: argparse.Namespace, folder: Path) -> None:
    """The end of the first fight that the best run wins."""
    stand_in = {"clock": "virtual", "boss": options.boss, "character": options.character}
    for seed in range(JUDGING_SEEDS, JUDGING_SEEDS + options.fights):
        with StandIn(**stand_in, seed=seed, workspace=folder) as game:
            film(game, frames := [])
            played, _ = play(folder / "learned", game.setup(), dataset="filmed", episodes=1)
            game.clock.sleep(2)
        if played.outcomes == ["won"]:
            first, *rest = (Image.fromarray(x).quantize(32) for x in frames[-GIF_FRAMES:])
            first.save(
                options.gif, save_all=True, append_images=rest, duration=1000 * GIF_STEP_S, loop=0
            )
            return


def measure(options: argparse.Namespace, folder: Path) -> None:
    started_s, out = time.perf_counter(), folder / "learned"
    stand_in = {"clock": "virtual", "boss": options.boss, "character": options.character}
    with StandIn(**stand_in, seed=options.seed, workspace=folder) as game:
        predicted = learn(options, game, out)
        game_hours, minutes = game.clock.now_s() / 3600, (time.perf_counter() - started_s) / 60
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    with StandIn(**stand_in, seed=options.seed + JUDGING_SEEDS, workspace=folder) as game:
        limits = {"episodes": options.fights, "steps": round(MAX_FIGHT_S * USUAL_STEP_HZ)}
        played, _ = play(out, game.setup(), dataset="judged", seed=options.seed, **limits)
    assert played.revision
    won = np.array(played.outcomes) == "won"
    dealt = played.revision.polars().select(pl.sum("damage_dealt")).collect().item()
    row = {
        "game hours": f"{game_hours:.2f}",
        "minutes": f"{minutes:.1f}",
        "peak GB": f"{peak_gb:.1f}",
        "predicted": predicted,
        "% won": with_interval(100 * won.mean(), tuple(100 * np.array(share_interval(won))), 0),
        "% of HP taken": f"{100 * dealt / len(won) / game.world.boss_file.hp:.0f}",
        "s a fight": f"{played.steps / len(won) / USUAL_STEP_HZ:.0f}",
        "hits a fight": f"{played.hits / len(won):.1f}",
    }
    print_table(
        [*row], [[*row.values()]], f"{options.boss}, {options.character}, {len(won)} fights"
    )


def measure_dodging(options: argparse.Namespace, folder: Path) -> None:
    stand_in = {"clock": "virtual", "boss": options.boss, "workspace": folder}
    with StandIn(**stand_in, seed=options.seed) as game:
        episodes = int(3600 * options.game_hours * USUAL_STEP_HZ / USUAL_EPISODE_STEPS) - 1
        record("random", game.setup(), policy="random", episodes=episodes, seed=options.seed)
        minutes = game.clock.now_s() / 60
    config = {"task": "spatial-dodge", "test_fold": None, "seed": options.seed}
    run = train("random", folder / "learned", config, workspace=folder)
    with StandIn(**stand_in, seed=options.seed + JUDGING_SEEDS) as game:
        played, _ = play(run, game.setup(), dataset="judged", episodes=DODGING_EPISODES)
    interval = 1000 * gamma.ppf([0.025, 0.975], [played.hits, played.hits + 1]) / played.steps
    rate = with_interval(1000 * played.hits / played.steps, tuple(np.nan_to_num(interval)), 1)
    print_table(["game minutes", "hits per 1,000 steps"], [[round(minutes), rate]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=["twin", "live", "dodge", "gif"])
    parser.add_argument("--gif", type=Path, default="fight.gif", help="of the campaign in --keep")
    parser.add_argument("--boss", default="margit")
    parser.add_argument("--character", default="vagabond")
    parser.add_argument("--game-hours", type=float, default=2)
    parser.add_argument("--play-share", type=float, default=PLAY_SHARE, help="for live")
    parser.add_argument("--fights", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--config", type=json.loads, help="JSON, for each round's training")
    parser.add_argument("--keep", type=Path, help="a new folder, to keep the data and runs in")
    options = parser.parse_args()
    start_jax()
    with TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        (folder / "catalog.yaml").touch()
        {"gif": write_gif, "dodge": measure_dodging}.get(options.method, measure)(options, folder)


if __name__ == "__main__":
    main()
