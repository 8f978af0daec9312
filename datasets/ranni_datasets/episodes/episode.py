"""One episode in memory: typed, checked, flagged and named after its content."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ranni_datasets.catalog import check_name
from ranni_datasets.episodes.quality import flag_episode, wrong_target_hp
from ranni_datasets.errors import RanniError
from ranni_datasets.schema import EPISODES, STEPS
from ranni_datasets.util.spans import steps_since

MAX_EPISODE_STEPS = 1_000_000
MAX_STEP_HZ = 1_000
STEP_HZ_TOLERANCE = 0.1  # step rates within this share of each other count as the same
ID_LENGTH = 16

RANGES = {
    "time_s": (0, np.inf),
    "boss_anim_step": (0, np.inf),
    "dist_to_boss": (0, np.inf),
    "hero_hp_frac": (0, 1),
    "boss_hp_frac": (0, 1),
    "hero_stamina_frac": (0, 1),
    "hero_fp_frac": (0, 1),
    "boss_stance_frac": (0, 1),
    "locked_on": (0, 1),
    "flasks_drunk": (0, np.inf),
    "label_confidence": (0, 1),
    "action_prob": (0, 1),
    "dodge": (0, 1),
    "dodge_prob": (0, 1),
    "damage_taken": (0, np.inf),
    "damage_dealt": (0, np.inf),
    "terminated": (0, 1),
    "truncated": (0, 1),
}

# Ids decide splits, so this list is part of the storage format. It leaves out whatever an
# import option can change.
IDENTITY = (
    "boss_anim_id",
    "hero_anim_id",
    "dist_to_boss",
    "hero_hp",
    "boss_hp",
    "dodge",
    "damage_taken",
)
NUMERIC_COLUMNS = [name for name in STEPS.names if name not in ("episode_id", "actions", "flags")]
_NAME_LIST = STEPS.field("flags").type


class Episode(NamedTuple):
    summary: dict[str, Any]  # its row of `episodes`
    steps: pa.Table
    write_video: Callable[[Path], object] | None = None  # an MP4; called only if it is stored
    replaces: str | None = None  # the id of a less complete copy, which is dropped

    def with_columns(self, **columns: pa.Array) -> Episode:
        steps = self.steps
        for name, values in columns.items():
            steps = steps.set_column(STEPS.get_field_index(name), STEPS.field(name), values)
        return self._replace(steps=steps)

    def renamed(self, episode_id: str) -> Episode:
        episode = self.with_columns(episode_id=pa.repeat(episode_id, len(self.steps)))
        return episode._replace(summary=self.summary | {"episode_id": episode_id})


def build_episode(
    recorded: Mapping[str, Any],
    *,
    source: str,
    source_name: str,
    boss: str,
    step_hz: float,
    assumed: Sequence[str] = (),
    outcome: str | None = None,
    licence: str | None = None,
    keybinds: Mapping[str, str] | None = None,
    actions: Mapping[str, np.ndarray] | None = None,
    suspect: Mapping[str, np.ndarray] | None = None,
    content_hash: str | None = None,
    policy: str | None = None,
    title: str | None = None,
    channel: str | None = None,
    source_start_s: float | None = None,
) -> Episode:
    """Make an episode from equally long columns of `steps`, with NaN for unknown values.

    Columns left out are derived where that is possible, and are null otherwise. `actions` and
    `suspect` give a mask of rows for each action or flag. `content_hash` identifies a recording
    whose content is more than its table, such as one with a video.
    """
    if not 0 < step_hz <= MAX_STEP_HZ:
        raise RanniError(f"The step rate must be above 0 and at most {MAX_STEP_HZ}, not {step_hz}.")
    columns = _checked_columns(recorded, source_name)
    check_name(boss, "boss")
    length = len(columns["step"])
    episode_flags, row_flags = flag_episode(columns, suspect or {})
    derived = _derive_missing(columns, set(recorded), step_hz, row_flags["impossible_hp"])
    arrays = {name: _to_arrow(columns[name], name, source_name) for name in NUMERIC_COLUMNS}
    episode_id = content_hash[:ID_LENGTH] if content_hash else content_id(columns)
    arrays |= {
        "episode_id": pa.repeat(episode_id, length),
        "actions": _name_lists(actions) if actions else pa.nulls(length, _NAME_LIST),
        "flags": _name_lists(row_flags),
    }
    dodge_prob = columns["dodge_prob"]
    taken, dealt = (
        np.fmax(columns[name], columns[f"{name}_frac"]) for name in ("damage_taken", "damage_dealt")
    )
    summary = dict.fromkeys(EPISODES.names) | {
        "episode_id": episode_id,
        "source": source,
        "source_name": source_name,
        "boss": boss,
        "steps": length,
        "step_hz": step_hz,
        "outcome": outcome or ("unknown" if row_flags["impossible_hp"][-1] else _outcome(columns)),
        "dodge_prob": float(dodge_prob[0]) if (dodge_prob == dodge_prob[0]).all() else None,
        "hits": _count_positive(taken),
        "hits_dealt": _count_positive(dealt),
        "heals": _count_positive(columns["healed_frac"]),
        "presses": _count_positive(columns["dodge"]),
        "flagged_steps": int(np.any(list(row_flags.values()), axis=0).sum()),
        "video": None,
        "keybinds": keybinds and ", ".join(map("=".join, sorted(keybinds.items()))),
        "licence": licence,
        "policy": policy,
        "title": title,
        "channel": channel,
        "source_start_s": source_start_s,
        "assumed": sorted({*assumed, *derived}),
        "flags": episode_flags,
    }
    return Episode(summary, pa.Table.from_pydict(arrays, schema=STEPS))


def _checked_columns(recorded: Mapping[str, Any], origin: str) -> dict[str, np.ndarray]:
    if unknown := sorted(set(recorded) - set(NUMERIC_COLUMNS)):
        raise RanniError(f"{origin}: {', '.join(unknown)} is not a column of steps.")
    columns = {name: np.asarray(values, np.float64) for name, values in recorded.items()}
    shapes = {values.shape for values in columns.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1:
        found = ", ".join(f"{name} {values.shape}" for name, values in columns.items())
        raise RanniError(f"{origin}: columns must be equally long lists, but are {found}.")
    if not 0 < shape[0] <= MAX_EPISODE_STEPS:
        raise RanniError(
            f"{origin} has {shape[0]:,} steps. An episode holds 1 to {MAX_EPISODE_STEPS:,}."
        )
    for name, values in columns.items():
        low, high = RANGES.get(name, (-np.inf, np.inf))
        if (bad := (values < low) | (values > high) | np.isinf(values)).any():
            row = int(bad.argmax())
            raise RanniError(f"{origin}: {name} cannot be {values[row]:g} (step {row}).")
    blank = dict.fromkeys(NUMERIC_COLUMNS, np.full(shape, np.nan))
    return blank | columns | {"step": np.arange(shape[0], dtype=np.float64)}


def _derive_missing(
    columns: dict[str, np.ndarray], given: set[str], step_hz: float, misread_hp: np.ndarray
) -> list[str]:
    """Fill in what follows from other columns, and return the assumptions that this took."""
    assumed = []
    step = columns["step"]
    if "time_s" not in given:
        columns["time_s"] = step / step_hz
    if "terminated" not in given:
        columns["terminated"] = np.zeros_like(step)
    if "truncated" not in given:
        columns["truncated"] = ((step == step[-1]) & (columns["terminated"] != 1)).astype(float)
    if "boss_anim_step" not in given:
        anim = columns["boss_anim_id"]
        in_move = steps_since(np.diff(anim, prepend=np.nan) != 0, step)
        columns["boss_anim_step"] = np.where(np.isnan(anim), np.nan, in_move)
    for who in ("hero", "boss"):
        hp = np.where(misread_hp, np.nan, columns[f"{who}_hp"])
        hp = np.where(wrong_target_hp(hp), np.nan, hp) if who == "boss" else hp
        if f"{who}_hp_frac" not in given and (hp > 0).any():
            columns[f"{who}_hp_frac"] = hp / np.nanmax(hp)
            assumed.append(f"{who}_max_hp")
    return assumed


def _to_arrow(values: np.ndarray, name: str, origin: str) -> pa.Array:
    kind = STEPS.field(name).type
    unknown = np.isnan(values)
    if unknown.all():
        return pa.nulls(len(values), kind)
    known = np.where(unknown, 0, values)
    with np.errstate(invalid="ignore", over="ignore"):
        typed = known.astype(kind.to_pandas_dtype())
    if (bad := np.isinf(typed) if pa.types.is_floating(kind) else typed != known).any():
        row = int(bad.argmax())
        raise RanniError(f"{origin}: {name} holds {kind}, not {values[row]:g} (step {row}).")
    return pa.array(typed, mask=unknown if unknown.any() else None)


def content_id(columns: Mapping[str, np.ndarray]) -> str:
    content = np.stack([columns[name] for name in IDENTITY])
    distance_and_damage = [IDENTITY.index("dist_to_boss"), IDENTITY.index("damage_taken")]
    content[distance_and_damage] = content[distance_and_damage].astype(np.float32)  # as stored
    # NaN and zero each have several bit patterns.
    canonical = np.where(np.isnan(content), np.inf, content + 0.0).astype("<f8")
    return hashlib.sha256(canonical.tobytes()).hexdigest()[:ID_LENGTH]


def _name_lists(masks: Mapping[str, np.ndarray]) -> pa.Array:
    raised = np.stack(list(masks.values()), axis=1)
    offsets = np.concatenate([[0], raised.sum(axis=1).cumsum()]).astype(np.int32)
    names = pa.array(list(masks)).take(raised.nonzero()[1])
    return pa.ListArray.from_arrays(offsets, names, type=_NAME_LIST)


def _count_positive(values: np.ndarray) -> int | None:
    return None if np.isnan(values).all() else int((values > 0).sum())


def _outcome(columns: Mapping[str, np.ndarray]) -> str:
    last = {name: values[-1] for name, values in columns.items()}
    hero_left, boss_left = (
        last[f"{who}_hp_frac"] if np.isnan(last[f"{who}_hp"]) else last[f"{who}_hp"] - lost
        for who, lost in (("hero", np.nan_to_num(last["damage_taken"])), ("boss", 0))
    )
    if hero_left <= 0:
        return "died"
    if boss_left <= 0:
        return "won"
    both_alive = hero_left > 0 and boss_left > 0  # false where either's HP is unknown
    return "timeout" if both_alive and last["terminated"] != 1 else "unknown"
