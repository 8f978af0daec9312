"""Recordings of whole fights, straight from the twin, with or without a picture."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from stick_figure import draw

from ranni_datasets import build_episode
from ranni_datasets.game.profile import Character
from ranni_ingest.video import encode_frames
from ranni_models.observations.actions import KEYS
from ranni_models.policies.policy import Policy
from ranni_models.twin.sim.fight import fight_params
from ranni_models.twin.sim.rollout import play_fights

RECORDED = Character(hp=2100, stamina=170)
KNOWN = {
    "run_speed": 3.0,
    "sprint_speed": 7.0,
    "roll_distance": 5.0,
    "roll_stamina": 20,
    "stamina_per_s": 27,
    "stamina_pause_s": 0.6,
    "attack_stamina": 30,
    "attack_windup_s": 0.22,
    "attack_reach": 2.0,
    "attack_damage": 120,
    "phase2_damage_factor": 1.5,
}


def with_abilities(twin, values):
    true = pl.col("name").replace_strict(values, default=pl.col("low"), return_dtype=pl.Float64)
    return replace(twin, abilities=twin.abilities.with_columns(low=true, high=true))


def drill(step):
    """Keys that show off each ability in turn, with pauses between. For NumPy and JAX."""
    exercise, beat = step // 32 % 5, step % 32
    closing = (exercise < 2) & (beat < 14 - 4 * exercise * (step // 160 % 3))
    dodge = ((exercise == 2) & (beat == 14)) | ((exercise == 3) & (beat > 12))
    attack = (exercise < 2) & (beat == 15)
    strafing = (exercise >= 2) & (step // 160 % 2 == 0)
    return [
        closing,
        (exercise == 1) & (beat > 12) & (beat < 15),
        strafing,
        (exercise >= 2) & ~strafing,
        dodge,
        attack,
    ]


def _drilling(params, step, raw):
    return step + 1, jnp.stack([*drill(step), False]) * 1.0  # and no flask


DRILL = Policy(_drilling, (), jnp.int32(0))


def played(twin, policy, count, steps, seed=0):
    chunks = play_fights(fight_params(twin, RECORDED), policy, count, seed, steps, refill_hp=True)
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *(rows for rows, _ in chunks))


def episodes_of(trace, *, video=False, memory=True):
    """Without `memory`, only what a video's HUD would give."""
    for index in range(len(trace.valid)):
        rows = jax.tree.map(lambda x, i=index: x[i][trace.valid[i]], trace)
        reading = rows.raw
        columns = {
            "damage_taken": rows.info.damage_taken,
            "damage_dealt": rows.info.damage_dealt,
            "boss_hp_frac": reading.boss_hp_frac,
        }
        details = {}
        if memory:
            columns |= {x: getattr(reading, x) for x in ("hero_x", "hero_y", "boss_x", "boss_y")}
            columns |= {"boss_anim_id": reading.boss_anim_id, "dist_to_boss": reading.dist_to_boss}
            columns |= {"hero_anim_id": reading.hero_anim_id, "dodge": rows.keys[:, 4]}
            columns |= {
                "hero_stamina": np.ceil(170 * reading.hero_stamina_frac),
                "hero_stamina_frac": reading.hero_stamina_frac,
            }
            details = {
                "actions": dict(zip(KEYS, rows.keys.T, strict=True)),
                "keybinds": {"W": KEYS[0]},
            }
        if video:
            columns["video_time_s"] = np.arange(len(rows.keys)) / 9
        episode = build_episode(
            columns, source="simulated", source_name=str(index), boss="margit", step_hz=9, **details
        )
        yield episode._replace(
            write_video=partial(encode_frames, _frames(reading), 9) if video else None
        )


def _frames(reading):
    began = 0
    for step, anim_id in enumerate(reading.boss_anim_id):
        began = began if anim_id == reading.boss_anim_id[began] else step
        yield draw(
            int(anim_id), (step - began) / 9, reading.dist_to_boss[step], step / 50, (128, 72)
        )
