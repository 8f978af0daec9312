"""What the twin, a recording and the live game each report at a step, before any encoding."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import polars as pl

from ranni_features.runs import FIGHT_COLUMNS
from ranni_models.nn.packing import broadcast_batch, run_chunks, scan_episodes
from ranni_models.observations.actions import FORWARD, KEYS
from ranni_models.xla import QUICK_COMPILE

UNKNOWN_ANIM_ID = -1
UNKNOWN = np.float32(np.nan)


class RawObservation(NamedTuple):
    """Row t's observation, with the action and the outcome of row t-1. NaN is unknown."""

    boss_anim_id: Any
    hero_anim_id: Any
    dist_to_boss: Any
    keys: Any  # [KEYS]
    was_hit: Any
    hero_x: Any = UNKNOWN
    hero_y: Any = UNKNOWN
    boss_x: Any = UNKNOWN
    boss_y: Any = UNKNOWN
    boss_height: Any = UNKNOWN  # above the hero
    hero_stamina_frac: Any = UNKNOWN
    hero_hp_frac: Any = UNKNOWN
    boss_hp_frac: Any = UNKNOWN
    frame: Any = None  # RGB, given only to a policy that needs it
    boss_angle: Any = UNKNOWN
    boss_stance_frac: Any = UNKNOWN
    boss_current_anim_id: Any = np.int32(UNKNOWN_ANIM_ID)  # A flinch shows its own id here.
    hero_current_anim_id: Any = np.int32(UNKNOWN_ANIM_ID)
    boss_anim_time_s: Any = UNKNOWN
    hero_anim_time_s: Any = UNKNOWN


_OPTIONAL = [name for name, default in RawObservation._field_defaults.items() if default is UNKNOWN]
_CURRENT_IDS = ("boss_current_anim_id", "hero_current_anim_id")
# Every column of `steps` that a policy may depend on.
RAW_COLUMNS = (
    *FIGHT_COLUMNS,
    *("video_time_s", "hero_z", "boss_z", "actions", *_CURRENT_IDS),
    *(name for name in _OPTIONAL if name != "boss_height"),
)


def keys_down(steps: pl.DataFrame, keys: Sequence[str] = KEYS) -> np.ndarray:
    """[row, key]. Recordings that list no actions are of dodging with forward held."""
    actions = pl.col("actions") if "actions" in steps else pl.lit(None, pl.List(pl.String))
    columns = {key: actions.list.contains(key).fill_null(key == KEYS[FORWARD]) for key in keys}
    return steps.select(**columns | {"dodge": pl.col("dodge").fill_null(False)}).to_numpy()


def recorded_observations(steps: pl.DataFrame) -> RawObservation:
    """One for each row. `steps` needs `FIGHT_COLUMNS`, and any other that it lacks is unknown."""
    if "boss_z" in steps:
        steps = steps.with_columns(boss_height=pl.col("boss_z") - pl.col("hero_z"))
    later = steps["step"].to_numpy() > 0
    unknown = np.broadcast_to(UNKNOWN, len(steps))
    return RawObservation(
        boss_anim_id=steps["boss_anim_id"].fill_null(UNKNOWN_ANIM_ID).to_numpy(),
        hero_anim_id=steps["hero_anim_id"].fill_null(UNKNOWN_ANIM_ID).to_numpy(),
        keys=np.roll(keys_down(steps), 1, axis=0) & later[:, None],
        was_hit=(steps["damage_taken"] > 0).shift().fill_null(False).to_numpy() & later,
        **{
            name: steps[name].fill_null(UNKNOWN_ANIM_ID).to_numpy()
            if name in steps
            else np.full(len(steps), UNKNOWN_ANIM_ID, np.int32)
            for name in _CURRENT_IDS
        },
        **{
            name: steps[name].cast(pl.Float32).to_numpy() if name in steps else unknown
            for name in ("dist_to_boss", *_OPTIONAL)
        },
    )


def run_along_episodes(
    step_fn: Callable, params: Any, initial_state: Any, raw: RawObservation, step: np.ndarray
) -> Any:
    """The outputs of `step_fn(params, state, raw) -> (state, output)` along consecutive episodes.

    `step` counts from 0 in each episode. Row t's output depends on no later row.
    """
    advance = partial(_run_chunk, step_fn, *jax.device_put((params, initial_state)))
    return run_chunks(advance, partial(broadcast_batch, initial_state), step, raw)


@jax.jit(static_argnums=0, compiler_options=QUICK_COMPILE)
def _run_chunk(step_fn: Callable, params: Any, initial_state: Any, *chunk: Any) -> Any:
    return scan_episodes(partial(step_fn, params), initial_state, *chunk)
