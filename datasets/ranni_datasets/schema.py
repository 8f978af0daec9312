"""The two stored tables.

Row t of `steps` is the observation before action t, that action, and what followed it.
Unknown is null, never 0. Columns are only ever added, and read as null in older shards.
"""

from collections.abc import Iterable

import pyarrow as pa

from ranni_datasets.errors import LaterVersionError, RanniError

SIMULATED = "simulated"  # the `source` of episodes that did not come from the game
TABLE = "table"  # the `source` of episodes from a CSV or Parquet file, which may be anyone's
MODEL_LABELLED = "model-labelled"  # in `assumed`, where a model gave the animations
EXPORT_FORMATS = ("parquet", "arrow", "csv")
OUTCOMES = ("won", "died", "timeout", "unknown")


def _schema(*columns: tuple[str, pa.DataType, str]) -> pa.Schema:
    return pa.schema(pa.field(name, kind, metadata={"doc": doc}) for name, kind, doc in columns)


_WORDS = pa.list_(pa.field("element", pa.string()))

EPISODES = _schema(
    ("episode_id", pa.string(), "Hash of the recorded content"),
    ("source", pa.string(), "The kind of recording"),
    ("source_name", pa.string(), "A file's bare name, or a URL"),
    ("boss", pa.string(), "Name of the boss"),
    ("steps", pa.int32(), "Number of rows"),
    ("step_hz", pa.float64(), "Steps a second"),
    ("outcome", pa.string(), "won, died, timeout or unknown"),
    ("dodge_prob", pa.float64(), "The press probability, where every row has the same"),
    ("hits", pa.int32(), "Rows with damage taken"),
    ("presses", pa.int32(), "Rows with the dodge key down"),
    ("hits_dealt", pa.int32(), "Rows on which the boss lost HP"),
    ("heals", pa.int32(), "Rows on which a heal began"),
    ("flagged_steps", pa.int32(), "Rows with a flag"),
    ("video", pa.string(), "The stored video, if there is one"),
    ("keybinds", pa.string(), "The bindings behind `actions`, as KEY=action pairs"),
    ("licence", pa.string(), "The terms under which it may be shared"),
    ("policy", pa.string(), "Who played: human, random, or a trained policy's task"),
    ("title", pa.string(), "The source video's title"),
    ("channel", pa.string(), "Who published it"),
    ("source_start_s", pa.float64(), "When the episode begins in the source video"),
    ("assumed", _WORDS, "What was assumed or inferred, and not measured"),
    ("flags", _WORDS, "Why the whole episode is suspect; empty when clean"),
)

STEPS = _schema(
    ("episode_id", pa.string(), "The row's episode"),
    ("step", pa.int32(), "Position in the episode, from 0"),
    ("time_s", pa.float64(), "Seconds since the episode's first row"),
    ("boss_anim_id", pa.int32(), "The boss's animation"),
    ("boss_anim_step", pa.int32(), "Steps since boss_anim_id changed"),
    ("hero_anim_id", pa.int32(), "The hero's animation"),
    ("dist_to_boss", pa.float32(), "Horizontal distance, in game units"),
    ("hero_hp", pa.int32(), "The hero's HP"),
    ("boss_hp", pa.int32(), "The boss's HP"),
    ("hero_hp_frac", pa.float32(), "The hero's share of full HP"),
    ("boss_hp_frac", pa.float32(), "The boss's share of full HP"),
    ("dodge", pa.bool_(), "Whether the dodge key was down"),
    ("dodge_prob", pa.float64(), "The probability with which it was pressed"),
    ("damage_taken", pa.float32(), "HP that the hero lost before the next row"),
    ("reward", pa.float32(), "The reward as recorded"),
    ("terminated", pa.bool_(), "A death or a win followed"),
    ("truncated", pa.bool_(), "The recording stopped with the fight still going"),
    ("damage_dealt", pa.float32(), "HP that the boss lost before the next row"),
    ("hero_stamina", pa.int32(), "The hero's stamina"),
    ("hero_fp", pa.int32(), "The hero's FP"),
    *(
        (f"{who}_{axis}", pa.float32(), f"The {who}'s global {name}")
        for who in ("hero", "boss")
        for axis, name in (("x", "X"), ("y", "Y"), ("z", "height"))
    ),
    ("hero_angle", pa.float32(), "The hero's heading, in radians"),
    ("boss_angle", pa.float32(), "The boss's heading, in radians"),
    ("arena_distance", pa.float32(), "Signed distance to the arena's edge; negative inside"),
    ("video_time_s", pa.float64(), "Time of the row's frame in the episode's video"),
    ("hero_stamina_frac", pa.float32(), "The hero's share of full stamina"),
    ("hero_fp_frac", pa.float32(), "The hero's share of full FP"),
    ("damage_taken_frac", pa.float32(), "In videos, the share of full HP that a hit took"),
    ("damage_dealt_frac", pa.float32(), "In videos, the same for the boss"),
    ("healed_frac", pa.float32(), "In videos, the share of full HP that a heal gave"),
    ("label_confidence", pa.float32(), "Where a model labelled the animation, its probability"),
    ("e3b_bonus", pa.float32(), "The unweighted bonus for a new sight"),
    ("model_bonus", pa.float32(), "The unweighted error of a model that predicted that sight"),
    ("action_prob", pa.float64(), "The probability with which all of `actions` were chosen"),
    ("actions", _WORDS, "The bound actions that were down at any time before the next row"),
    ("flags", _WORDS, "Why the row is suspect; empty when clean"),
)

SCHEMAS = {"episodes": EPISODES, "steps": STEPS}


def check_columns(table: str, columns: Iterable[str]) -> None:
    known = SCHEMAS[table].names
    if unknown := [name for name in columns if name not in known]:
        raise RanniError(f"{table} has no column {unknown[0]!r}. It has: {', '.join(known)}.")


def refuse_later_columns(table: str, stored: Iterable[str], origin: object) -> None:
    """Rewriting a shard without a column that we do not know would lose it."""
    if unknown := sorted(set(stored) - set(SCHEMAS[table].names)):
        raise LaterVersionError(origin, f"it has the column {unknown[0]!r}")
