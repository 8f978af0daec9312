"""What the commands are timed on. Everything is simulated, and grows with `scale`."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from storage import simulated_arrays

from ranni_datasets import add_episodes
from ranni_ingest.journal import Header, Journal
from ranni_ingest.video import encode_frames
from ranni_models.policies.fight_scripts import windows_and_openings
from ranni_models.twin.encoder_params import encoder_params
from ranni_models.twin.tables import SHIPPED_TWIN, Twin

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from bouts import episodes_of, played
from stick_figure import draw
from udp_support import write_dino
from wandering import wander

EPISODES, FILMED_EPISODES, VIDEO_FPS = 100, 16, 10


def write_inputs(folder: Path, scale: int) -> None:
    (folder / "npz").mkdir(parents=True)
    for seed in range(scale):
        for number, arrays in enumerate(simulated_arrays(EPISODES, seed)):
            np.savez_compressed(folder / f"npz/episode_{seed}_{number}.npz", **arrays)
    twin = Twin.load(SHIPPED_TWIN)
    player = windows_and_openings(encoder_params(twin), twin.step_hz, attacks=False)
    for name, memory in (("filmed", True), ("clips", False)):
        trace = played(twin, player, FILMED_EPISODES * scale, 128, seed=int(memory))
        episodes = episodes_of(trace, video=True, memory=memory)
        add_episodes(name, episodes, message="", workspace=folder)
    wander(folder, "wandered", 4 * scale, 1500)
    wander(folder, "unseen", scale, 1500, seed=1)
    write_dino(folder / "dino")
    _write_footage(folder, scale)
    _write_journal(folder, 1000 * scale)
    turns = np.linspace(0, 2 * np.pi * scale, 1000 * scale)
    walk = np.stack([np.cos(turns), np.sin(turns)], axis=1) * (20 + np.sin(7.1 * turns))[:, None]
    samples = [{"global_x": x, "global_y": y} for x, y in walk.tolist()]
    (folder / "walk.json").write_text(json.dumps({"player_path": samples}))


def _write_footage(folder: Path, attempts: int) -> None:
    def frame(time_s: float) -> np.ndarray:
        left = max(1 - time_s / 8, 0)
        bars = (1000 * left, 1000), (78, 78), (170, 170)
        stage = "fight" if left else "died"
        return draw(1, time_s, 3, time_s, (1280, 720), bars, 0.5 + left / 2, stage)

    attempt = [frame(index / VIDEO_FPS) for index in range(10 * VIDEO_FPS)]
    encode_frames(attempt * attempts, VIDEO_FPS, folder / "fight.mp4")
    (folder / "stills").mkdir()
    for number in range(attempts):
        cv2.imwrite(str(folder / f"stills/{number}.jpg"), attempt[number % len(attempt)])


def _write_journal(folder: Path, steps: int) -> None:
    names = {"dataset": "recovered", "host": "", "source": "simulated", "policy": "random"}
    header = Header(protocol="siphon", boss="margit", step_hz=9, bindings={"W": "roll"}, **names)
    journal = Journal.create(header, folder)
    for step in range(steps):
        values = {"HeroHp": 2100, "NpcAnimId": 2003000 + step // 20 % 9}
        journal.append({"step": step, "clock_s": step / 9, "values": values})
    journal.release()
