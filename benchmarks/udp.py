"""Games over UDP: DINOv2 beside transformers, the rest of a step, a bad network, and E3B.

Usage: udp.py [--peer PYTHON] [PART...]. PYTHON has torch and transformers; torch needs a compiler.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import cache
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from measure import print_table
from scipy import stats

from ranni_ingest.udp.client import UdpClient
from ranni_ingest.udp.rooms import Rooms
from ranni_models import FrameEncoder
from ranni_models.embeddings import lstm
from ranni_models.runtime import start_jax
from ranni_rl import TrainConfig, play_udp, train
from ranni_rl.ppo.async_learner import AsyncPpo
from ranni_rl.runs.run import Connection, RunCard
from ranni_rl.tasks.udp.game import TRAINING, open_game
from ranni_rl.tasks.udp.run import UdpRun

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests"))
from udp_support import bad_network, running, untrained_foresight  # noqa: E402

MODELS = ("facebook/dinov2-small", "facebook/dinov2-with-registers-small")
DEMO = {"task": "udp", "udp_demo": True}
SEEDS, LAST_EPISODES = range(5), 20
HOLD_S = 0.01
MIN_COSINE = 0.99999


def embedding(options: argparse.Namespace) -> None:
    if options.peer is None:
        print("Without --peer, DINOv2 is not compared with transformers.")
        return
    photos = sorted(HERE.parents[1].glob("shared/data/frames/**/*.[jp][pn]g"))[:8]
    noise = np.random.default_rng(0).integers(0, 256, (3, 224, 224, 3), np.uint8)
    frames = [*noise, Rooms().frame(), *(cv2.imread(str(path))[..., ::-1] for path in photos)]
    squares = np.stack([cv2.resize(x, (224, 224), interpolation=cv2.INTER_AREA) for x in frames])
    np.save(given := options.runs / "squares.npy", squares)
    rows = []
    for name in options.encoder or MODELS:
        encoder, ours, ours_ms = FrameEncoder(name), [], []
        for square in squares:
            started = time.perf_counter()
            ours.append(encoder(square))
            ours_ms.append(1000 * (time.perf_counter() - started))
        out = options.runs / "peer.npz"
        subprocess.run([options.peer, HERE / "dino_peer.py", name, given, out], check=True)
        peer = np.load(out)
        cosine = min(
            1 - lstm.cosine_error(np.array(ours, float), np.array(peer[way], float)).max()
            for way in ("eager", "compiled")
        )
        assert cosine > MIN_COSINE, cosine
        times_ms = (ours_ms, peer["eager_ms"], peer["compiled_ms"])
        medians = (f"{np.median(x[1:]):.0f} ms" for x in times_ms)  # The first frame compiles.
        rows.append((f"`{name}`", *medians, f"{cosine:.7f}"))
    header = ("One frame", "Ours", "transformers", "With `torch.compile`", "Lowest cosine")
    print_table(header, rows, f"Over {len(squares)} frames")


def step(options: argparse.Namespace) -> None:
    """From one key's release to the next press, on a frame whose embedding is remembered."""
    model = untrained_foresight(options.runs / "foresight", FrameEncoder())
    cases = {
        "policy, UDP and E3B": ({}, None),
        "and recording": ({}, "bench"),
        "and the 512 x 3 model": ({"foresight_model": model}, "bench"),
    }
    rows = [(name, *_step_ms(*case, options.runs)) for name, case in cases.items()]
    print_table(("a step with", "median, ms", "95th percentile"), rows, "All but the embedding")


def _step_ms(settings: dict, record: str | None, workspace: Path) -> list[float]:
    config = TrainConfig.parse(DEMO | settings | {"total_timesteps": 512}, "The benchmark")
    moments_s, act = [], UdpClient.act

    def stand_still(client: UdpClient, action: int, hold_s: float) -> bool:
        moments_s.append(time.perf_counter())
        time.sleep(HOLD_S)
        moments_s.append(time.perf_counter())
        return act(client, 6, hold_s)

    with (
        patch.object(UdpClient, "act", stand_still),
        open_game(config, Connection(record=record, workspace=workspace), TRAINING) as game,
        closing(
            AsyncPpo(
                game, UdpRun(workspace, RunCard(provenance=None, config=config)).network, config
            )
        ) as ppo,
    ):
        learner = ppo.init()
        for _ in range(config.iterations):
            learner, _ = ppo.iterate(learner)
    return np.round(1000 * np.quantile(np.diff(moments_s)[1::2], [0.5, 0.95]), 2).tolist()


def network(options: argparse.Namespace, steps: int = 5000) -> None:
    with running(bad_network(0)) as host, closing(UdpClient(host, timeout_s=0.01)) as client:
        client.reset()
        played = [(n, client.act(n, 0), client.reward()) for n in range(1, steps + 1)]
    right = sum(reward == n or (reward, heard) == (0, False) for n, heard, reward in played)
    null = sum(reward is None for _, _, reward in played)
    title = "Rewards when 5% of datagrams are lost, repeated or later than the timeout"
    print_table(("right", "null", "wrong"), [(right, null, steps - right - null)], title)


def exploration(options: argparse.Namespace) -> None:
    played = play_udp(None, DEMO, steps=LAST_EPISODES * 128, seed=0).episodes
    rows = [("random", f"{1 + np.mean([x['new_rooms'] for x in played]):.2f}", "", "")]
    for name, settings in (("PPO with E3B", {}), ("plain PPO", {"e3b_weight": 0})):
        rooms, chests = [], []
        for seed in SEEDS:
            folder = options.runs / f"{name} {seed}"
            run = train(None, folder, DEMO | settings | {"seed": seed})
            metrics, steps = run.metrics(), run.card.config.episode_steps  # A rollout is as long.
            new_rooms = np.mean([row["new_rooms_per_1000"] for row in metrics[-LAST_EPISODES:]])
            rooms.append(1 + new_rooms * steps / 1000)
            chests.append(round(sum(row["extrinsic_per_1000"] for row in metrics) * steps / 1000))
            print(f"{name}, seed {seed}: {rooms[-1]:.1f} rooms, {chests[-1]} chests", flush=True)
        margin = stats.sem(rooms) * stats.t.ppf(0.975, len(rooms) - 1)
        each = [round(float(x), 1) for x in rooms]
        rows.append((name, f"{np.mean(rooms):.2f} +- {margin:.2f}", each, chests))
    title = f"Rooms in each of the last {LAST_EPISODES} episodes"
    print_table(("policy", "mean (95%)", "by seed", "chests in all training"), rows, title)


PARTS = {part.__name__: part for part in (embedding, step, network, exploration)}

if __name__ == "__main__":
    start_jax()
    with tempfile.TemporaryDirectory() as scratch:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("parts", nargs="*", default=list(PARTS))
        parser.add_argument("--peer")
        parser.add_argument("--encoder", action="append", help="weights to compare; else both")
        parser.add_argument("--runs", type=Path, default=Path(scratch))
        arguments = parser.parse_args()
        arguments.runs.mkdir(exist_ok=True)
        # One encoder serves every run, so each of the game's 141 frames is embedded once.
        with patch("ranni_rl.tasks.udp.game.FrameEncoder", cache(FrameEncoder)):
            for part in arguments.parts:
                PARTS[part](arguments)
