"""One video to episodes. This is the unit of work, for a thread or a Dask worker."""

import bisect
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from ranni_datasets.episodes.episode import Episode, build_episode
from ranni_ingest.clips.attempts import Attempt, find_attempts
from ranni_ingest.clips.clip_encoder import copy_clip
from ranni_ingest.clips.columns import attempt_columns, unread_rows
from ranni_ingest.clips.frames import Damage, Steps, plan_steps
from ranni_ingest.clips.layout import load_layout
from ranni_ingest.clips.names import UNKNOWN_BOSS, read_boss
from ranni_ingest.clips.request import Login, NoFightError, Settings, Video
from ranni_ingest.clips.scan import Scan, scan_video

MAX_TIMES_TOLD = 8
Report = Callable[[str, float], None]  # a stage, and the share of it that is done


class Found(NamedTuple):
    episodes: list[Episode]
    remarks: list[str]  # sentences on what could not be read


def read_video(
    video: Video,
    settings: Settings,
    login: Login,
    scratch_video: Path,
    threads: int,
    report: Report,
) -> Found:
    """The clips stay in the file `scratch_video` until the episodes are stored."""
    layout, step_hz, show = load_layout(), settings.step_hz, partial(report, "reading")
    if video.path is None:
        from ranni_ingest.clips.download import downloaded

        file = downloaded(video, login, partial(report, "downloading"))
    else:
        file = nullcontext((video.path, {}))
    with file as (path, credits):
        steps = plan_steps(path, step_hz, settings.start_s, settings.end_s)
        if not len(steps.pts):
            raise NoFightError("It has no frame between --start and --end.")
        scan = scan_video(path, steps, step_hz, layout, scratch_video, threads, show)
        remarks = _damage_remarks(steps, scan.damage, step_hz)
        if not (attempts := find_attempts(scan.readings, step_hz)):
            raise NoFightError(" ".join([_why_no_fight(scan), *remarks]))
        credits = credits | {"licence": settings.licence or credits.get("licence")}
        episodes = []
        for attempt in attempts:
            show(1)
            times_s = steps.times_s[attempt.start : attempt.stop]
            episodes.append(
                _episode(video, settings, scan, scratch_video, attempt, times_s, credits)
            )
        episodes = _of_wanted_boss(episodes, settings)
        return Found(episodes, remarks + _unreadable_remarks(episodes))


def read_video_elsewhere(video: Video, settings: Settings, login: Login) -> Found:
    """For a machine that shares no scratch folder with us: each episode carries its clip."""
    with TemporaryDirectory() as folder:
        scratch_video, clip = Path(folder, "scratch.mp4"), Path(folder, "clip.mp4")
        found, carrying = read_video(video, settings, login, scratch_video, 1, lambda *_: None), []
        for episode in found.episodes:
            assert episode.write_video is not None
            episode.write_video(clip)
            write = partial(Path.write_bytes, data=clip.read_bytes())
            carrying.append(episode._replace(write_video=write))
        return found._replace(episodes=carrying)


def _episode(
    video: Video,
    settings: Settings,
    scan: Scan,
    scratch_video: Path,
    attempt: Attempt,
    times_s: np.ndarray,
    credits: dict[str, Any],
) -> Episode:
    (start, stop, outcome, by_banner), step_hz, layout = attempt, settings.step_hz, load_layout()
    plates = [scan.plates[step] for step in range(start, stop) if step in scan.plates]
    boss = read_boss(plates) if settings.read_names else UNKNOWN_BOSS
    keyframe = scan.keyframe_steps[bisect.bisect(scan.keyframe_steps, start) - 1]
    columns = attempt_columns(scan.readings[start:stop], outcome, step_hz, layout)
    columns["time_s"] = times_s - times_s[0]
    columns["video_time_s"] = (np.arange(start, stop) - keyframe) / step_hz
    assumed = {
        "hero_max_hp": not np.isnan(columns["damage_taken"]).all(),
        "boss": boss == UNKNOWN_BOSS,
        "outcome": outcome != "unknown" and not by_banner,
    }
    episode = build_episode(
        columns,
        source="youtube" if video.path is None else "video",
        source_name=video.name,
        boss=settings.assume_boss or boss if assumed["boss"] else boss,
        step_hz=step_hz,
        outcome=outcome,
        assumed=[name for name, is_assumed in assumed.items() if is_assumed],
        suspect=unread_rows(columns),
        content_hash=video.episode_id(times_s[0], step_hz),
        source_start_s=float(times_s[0]),
        **credits,
    )
    return episode._replace(write_video=partial(copy_clip, scratch_video, step_hz, keyframe, stop))


def _of_wanted_boss(episodes: list[Episode], settings: Settings) -> list[Episode]:
    if kept := [x for x in episodes if settings.boss in (None, x.summary["boss"])]:
        return kept
    found = Counter(episode.summary["boss"] for episode in episodes)
    listed = ", ".join(f"{count} at {boss}" for boss, count in found.most_common())
    cure = " Where the name is illegible, state it with --assume-boss." * (UNKNOWN_BOSS in found)
    raise NoFightError(f"It has no attempt at {settings.boss}, but {listed}.{cure}")


def _damage_remarks(steps: Steps, damage: Damage, step_hz: float) -> list[str]:
    remarks = []
    times_s = np.unique([*damage.errors_s, *steps.times_s[damage.lost]])
    times_s = times_s[
        times_s < steps.end_s - steps.cut_short / step_hz
    ]  # The torn end is told once.
    if len(times_s):
        spans = np.split(times_s, np.flatnonzero(np.diff(times_s) > max(1, 2 / step_hz)) + 1)
        told = [" to ".join(dict.fromkeys(f"{x:.1f}" for x in span[[0, -1]])) for span in spans]
        remarks.append(f"Frames are damaged or missing at {_listed(told)}. The rest was read.")
    if steps.cut_short:
        remarks.append(f"It is cut short at {steps.end_s:.1f} s, and was read that far.")
    return remarks


def _unreadable_remarks(episodes: list[Episode]) -> list[str]:
    summaries = (episode.summary for episode in episodes)
    told = [f"{x['source_start_s']:.1f}" for x in summaries if "hud_unreadable" in x["flags"]]
    remark = f"The bars are mostly unreadable in the attempt at {_listed(told)} (hud_unreadable)."
    return [remark] if told else []


def _listed(times: list[str]) -> str:
    more = f" and {len(times) - MAX_TIMES_TOLD} more times" * (len(times) > MAX_TIMES_TOLD)
    return ", ".join(f"{time} s" for time in times[:MAX_TIMES_TOLD]) + more


def _why_no_fight(scan: Scan) -> str:
    played = (~np.isnan(scan.readings["hp"][:, 0])).mean() > 0.1
    cause = (
        "The hero's bars are there, but no boss's bar stays up"
        if played
        else "It shows no HUD of Elden Ring's: it is another game, or the HUD is off or cropped"
    )
    return (
        f"No boss fight was found. {cause}. "
        "`ingest hud FILE --at TIME --draw FOLDER` shows what is read at any moment."
    )
