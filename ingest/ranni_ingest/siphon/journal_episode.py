"""A journal of live play, and any footage beside it, as an episode."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ranni_datasets.episodes.episode import Episode, build_episode
from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import is_dodge
from ranni_datasets.ui.console import note
from ranni_datasets.util.files import sha256_of
from ranni_ingest.attributes import interpret, sensed_reads
from ranni_ingest.clips.names import UNKNOWN_BOSS
from ranni_ingest.files.siphon_folder import (
    INPUTS,
    MEMORY,
    TIME,
    VIDEO,
    actions_between,
    dodge_column,
    read_log,
)
from ranni_ingest.journal import ROWS, Header, Journal
from ranni_ingest.senses.checks import check_senses
from ranni_ingest.siphon.footage import ANCHOR
from ranni_ingest.video import copy_until, frame_times_s

FOOTAGE = "footage"
MAX_CLOCK_GAP_S = 1.5  # between the server's first log line and our first step


def journal_episode(journal: Journal) -> Episode | None:
    """Steps that were missed become flagged rows, so that a row is always one step of time."""
    header, lines = journal.header, journal.rows()
    ending = lines[-1].get("outcome") if lines else None
    # A finished journal ends in an observation with no action, which is no row of its own.
    count = lines[-1]["step"] + (ending is None) if lines else 0
    if count < 2:
        return None
    places = [line["step"] for line in lines]

    def spread(values: list[Any] | np.ndarray) -> np.ndarray:
        """Over the rows, and the moment after the last."""
        column = np.full(count + 1, np.nan)
        column[places] = np.array(values, float)
        return column

    def column(key: str) -> np.ndarray:
        return spread([line.get(key) for line in lines])

    read = {name: spread(x) for name, x in sensed_reads([x["values"] for x in lines]).items()}
    samples = interpret(read, count + 1)
    times_s, period_s = [line["clock_s"] for line in lines], 1 / (header.step_hz * header.speed)
    clock_s = np.interp(
        range(count + 1), [*places, places[-1] + 1], [*times_s, times_s[-1] + period_s]
    )
    if header.checks_senses and samples.assumed:
        samples = samples._replace(assumed=())
        del samples.columns["hero_angle"]
    sensed = check_senses(read, clock_s * header.speed).values()
    proved = {name: values for x in sensed for name, values in x.columns.items()}
    (npc_param_id,) = proved.pop("npc_param_id", [None])
    columns = {name: values[:-1] for name, values in (samples.columns | proved).items()}
    columns |= {name: column(name)[:-1] for name in ("dodge_prob", "action_prob", "arena_distance")}
    columns |= {name: column(name)[1:] for name in ("damage_taken", "damage_dealt", "reward")}
    columns["time_s"] = (clock_s[:-1] - clock_s[0]) * header.speed
    columns["terminated"] = (np.arange(count) == count - 1) & (ending in ("won", "died"))
    missed = np.isnan(read["HeroHp"])[:-1]
    columns["read_time_s"] = np.where(missed, np.nan, columns["time_s"])
    columns |= {
        name: spread(_delays_s(lines, key))[:-1] * header.speed
        for name, key in (("key_delay_s", "keys_sent_s"), ("release_delay_s", "released_s"))
    }
    actions = _sent_actions(lines, count, header)
    video_s, logged = _footage(journal.folder / FOOTAGE, clock_s, read[ANCHOR], header)
    if header.policy == "human":
        actions = logged
    if video_s is not None:
        columns["video_time_s"] = video_s
    if len(chances := np.unique(columns["dodge_prob"][~missed])) == 1:
        columns["dodge_prob"] = np.full(count, chances[0])
    elif len(chances):
        columns["dodge_prob"][missed] = 0.5  # No action was sampled on a missed step.
    guesses = {"boss": header.boss_assumed, "video_offset": video_s is not None}
    episode = build_episode(
        columns | dodge_column(actions),
        source=header.source,
        source_name=journal.folder.name,
        boss=_boss(header, read["NpcAnimId"]),
        step_hz=header.step_hz,
        policy=header.policy,
        outcome=ending or "unknown",
        keybinds=header.bindings if actions else None,
        actions=actions,
        assumed=[*samples.assumed, *(name for name, guessed in guesses.items() if guessed)],
        suspect={
            "missed_step": missed,
            "wrong_target_id": samples.wrong_target[:-1],
            "teleported": column("teleported")[:-1] == 1,
        },
        content_hash=sha256_of(journal.folder / ROWS),
    )
    details = {"npc_param_id": npc_param_id, "roll_delay_s": header.roll_delay_s}
    episode = episode._replace(summary=episode.summary | header.loadout.model_dump() | details)
    if video_s is None:
        return episode
    # After a kill the server records on, and what the screen showed then is no part of the fight.
    video = journal.folder / FOOTAGE / VIDEO
    return episode._replace(write_video=partial(copy_until, video, video_s[-1] + 1))


def _delays_s(lines: list[dict], key: str) -> list[float | None]:
    """From each line's read until the time that the next line gives under `key`."""
    times_s = [line.get(key) for line in lines[1:]] + [None]
    return [x and x - line["clock_s"] for line, x in zip(lines, times_s, strict=True)]


def _boss(header: Header, anim_ids: np.ndarray) -> str:
    """A boss that was only assumed is unknown if most of its steps were in moves that it lacks."""
    known = np.isin(anim_ids[~np.isnan(anim_ids)], header.known_anim_ids)
    disproved = header.boss_assumed and header.known_anim_ids and known.sum() < len(known) / 2
    if disproved:
        note(f"Most moves were not {header.boss}'s, so the boss is stored as '{UNKNOWN_BOSS}'.")
    return UNKNOWN_BOSS if disproved else header.boss


def _sent_actions(lines: list[dict], count: int, header: Header) -> dict[str, np.ndarray]:
    """Keys stay as they were through missed steps."""
    latest = np.searchsorted([line["step"] for line in lines], np.arange(count), side="right") - 1
    return {
        action: np.array([sent in line.get("actions", ()) for line in lines])[latest]
        for action in dict.fromkeys(header.bindings.values())
        for sent in ["dodge" if is_dodge(action) else action]
    }


def _footage(
    folder: Path, clock_s: np.ndarray, anchor: np.ndarray, header: Header
) -> tuple[np.ndarray | None, dict[str, np.ndarray]]:
    """The time of each row's frame, and the keys that the server logged."""
    log = read_log(folder / MEMORY, [ANCHOR])
    if log is None:
        return None, {}
    log_s = (log[TIME] - log[TIME][0]).to_numpy() / 1e6
    server_s = clock_s + _clock_gap_s(clock_s, anchor, log_s, log[ANCHOR].to_numpy(), header.speed)
    actions = actions_between(log[TIME][0] + 1e6 * server_s, folder / INPUTS, header.bindings)
    try:
        frames_s = frame_times_s(folder / VIDEO)
    except RanniError as error:
        note(f"The episode is stored without its video. {error}")
        return None, actions
    shown = np.searchsorted(frames_s - frames_s[0], server_s[:-1], side="right") - 1
    return frames_s[shown.clip(0)], actions


def _clock_gap_s(
    ours_s: np.ndarray, ours: np.ndarray, theirs_s: np.ndarray, theirs: np.ndarray, speed: float
) -> float:
    """No file links the two clocks, so find the shift at which both show the same animation."""
    shifts_s = np.arange(-MAX_CLOCK_GAP_S, MAX_CLOCK_GAP_S, 0.005 / min(speed, 5))
    midpoints_s = (theirs_s[1:] + theirs_s[:-1]) / 2
    agree = np.array(
        [(theirs[midpoints_s.searchsorted(ours_s + x)] == ours).sum() for x in shifts_s]
    )
    return float(np.median(shifts_s[agree == agree.max()]))
