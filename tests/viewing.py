"""Made-up episodes for the viewer, and reading what a page has painted."""

import base64
import io
import re
from functools import partial

import numpy as np
from PIL import Image
from support import write_video

from ranni_datasets import build_episode

HOSTILE = '</script><img src=x onerror="throw 1">'
STEPS, FRAMES, HITS = 24, 20, (5, 14)


def viewer_episodes():
    step = np.arange(STEPS)
    build = partial(build_episode, boss="margit", step_hz=10)
    places = {"hero_x": -4, "hero_y": -15, "boss_x": 0, "boss_y": -15, "boss_angle": np.pi}
    calm = {name: np.full(STEPS, value) for name, value in places.items()} | {
        "hero_angle": np.where(step < 12, np.pi / 2, -np.pi / 2),
        "boss_anim_id": 2003000 + step,
        "hero_anim_id": np.full(STEPS, 10020100),
        "hero_hp": np.full(STEPS, 2100),
        "boss_hp": np.full(STEPS, 4174),
        "dist_to_boss": np.full(STEPS, 4),
        "dodge": step == 3,
        "damage_taken": np.zeros(STEPS),
    }
    fight = calm | {
        "boss_anim_id": np.where(step < 12, 2003024, 2003000),
        "hero_anim_id": np.where(step == HITS[0] + 1, 5300, 10020100),
        "damage_taken": np.where(step == 20, np.nan, 110 * np.isin(step, HITS)),
        "video_time_s": np.where(step < FRAMES, step / 8, np.nan),  # slower than the game
        "damage_dealt": np.zeros(STEPS),
        "hero_stamina_frac": np.ones(STEPS),
    }
    footage = {"hero_hp_frac": 1 - 0.125 * (step > 7), "damage_taken_frac": 0.125 * (step == 7)}
    rewards = {
        "reward": np.select([step == 0, step == 1], [-1, 250_000], -0.0),
        "e3b_bonus": step * 1e-5,
        "model_bonus": step / STEPS,
    }
    filmed = build(
        fight,
        source="siphon",
        source_name="fight",
        suspect={"teleported": np.isin(step, (9, 10))},
        actions={"move_forward": step > 1},
    )
    return [
        filmed._replace(write_video=partial(write_video, times_ms=range(0, 125 * FRAMES, 125))),
        build(calm, source="siphon", source_name=HOSTILE, assumed=["hero_angle"]),
        build(footage, source="video", source_name="footage"),
        build(
            rewards,
            source="udp",
            source_name="udp",
            actions={"left": step < 4, "right": step >= 4},
            content_hash="0" * 64,
        ),
    ]


def painted(page, selector):
    """A canvas as [row, column, RGBA]."""
    address = page.locator(selector).evaluate("canvas => canvas.toDataURL()")
    return np.array(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))


def seen(page, selector, colour):
    """The rows and columns that have the stylesheet's `--colour`, in the canvas's middle half."""
    value = page.evaluate("x => getComputedStyle(document.body).getPropertyValue(x)", f"--{colour}")
    wanted = [*(int(x, 16) for x in re.findall(r"\w\w", value)), 255]
    pixels = painted(page, selector)
    return np.nonzero((pixels[len(pixels) // 4 : -len(pixels) // 4] == wanted).all(axis=-1))
