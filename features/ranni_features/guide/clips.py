"""A short clip of each attack, with the moments to press drawn into it."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import polars as pl

from ranni_datasets.game.profile import HeroProfile
from ranni_datasets.schema import MODEL_LABELLED
from ranni_datasets.selection import Selection
from ranni_datasets.ui.console import tracked
from ranni_datasets.util.frames import frame_size, read_frames
from ranni_features.guide.attacks import Attack, Roll
from ranni_features.runs import FIGHT_COLUMNS, ROLLING, label_fight

FPS = 30
WIDTH_PX = 480
LEAD_S, TAIL_S = 0.7, 0.7  # shown before the attack or its first press, and after its last strike
CUE_S = 0.2
GREEN = (40, 220, 120)


@dataclass(frozen=True)
class Clip:
    mp4: bytes
    poster_jpeg: bytes  # the first moment to press
    from_s: float  # when it starts, in the attack's time
    source: str
    model_labelled: bool


def cut_clips(filmed: Selection, attacks: Sequence[Attack], hero: HeroProfile) -> dict[int, Clip]:
    """By animation, for each timed attack that some video shows from its start to its strikes."""
    rolls = {x.boss_anim_id: x.rolls for x in attacks if x.rolls}
    if filmed.episodes.is_empty() or not rolls:
        return {}
    episodes = filmed.episodes.rows_by_key("episode_id", named=True, unique=True)
    clips = {}
    for run in tracked(_best_runs(filmed, rolls, hero).to_dicts(), "Cutting clips"):
        anim_id, episode = run["boss_anim_id"], episodes[run["episode_id"]]
        steps = filmed.only([run["episode_id"]]).steps(["video_time_s"]).drop_nulls("video_time_s")
        recorded_s = (steps["step"].to_numpy() - run["step"]) / episode["step_hz"]
        from_s = max(min(0, rolls[anim_id][0].from_s) - LEAD_S, recorded_s[0])
        to_s = min(rolls[anim_id][-1].strikes_s[-1] + TAIL_S, recorded_s[-1])
        times_s = np.arange(from_s, to_s, 1 / FPS)
        video = filmed.revision.media_path(episode["video"])
        frames = _frames(video, np.interp(times_s, recorded_s, steps["video_time_s"]))
        cued = [_cued(x, t, rolls[anim_id]) for x, t in zip(frames, times_s, strict=True)]
        poster = cued[min(math.ceil((rolls[anim_id][0].best_s - from_s) * FPS), len(cued) - 1)]
        clips[anim_id] = Clip(
            mp4=_encoded(cued),
            poster_jpeg=cv2.imencode(".jpg", poster[..., ::-1])[1].tobytes(),
            from_s=float(from_s),
            source=_credit(episode),
            model_labelled=MODEL_LABELLED in episode["assumed"],
        )
    return clips


def _best_runs(filmed: Selection, rolls: dict[int, list[Roll]], hero: HeroProfile) -> pl.DataFrame:
    """One run of each attack: if possible with no bad row, dodged, surely labelled and near."""
    needs = pl.DataFrame(
        [(anim_id, x[0].from_s, x[-1].strikes_s[-1]) for anim_id, x in rolls.items()],
        {"boss_anim_id": pl.Int32, "first_press_s": pl.Float64, "last_strike_s": pl.Float64},
        orient="row",
    )
    runs = pl.concat(
        label_fight(steps, hero, ("boss_anim_id", "video_time_s"))
        .group_by("move_run")
        .agg(
            pl.col("episode_id", "boss_anim_id", "step", "dist_to_boss").first(),
            steps=pl.len(),
            timed=~pl.col("untimed").any() & pl.col("video_time_s").is_not_null().all(),
            doubtful=pl.col("flagged").any(),
            hit=pl.col("hit").any(),
            unrolled=~(pl.col("hero_state") == ROLLING).any(),
            doubt=1 - pl.col("label_confidence").mean().fill_null(1),
        )
        for steps in filmed.step_batches([*FIGHT_COLUMNS, "video_time_s", "label_confidence"])
    )
    preference = ("doubtful", "unrolled", "hit", "doubt", "dist_to_boss", "episode_id", "step")
    return (
        runs.join(needs, on="boss_anim_id")
        .join(filmed.episodes.select("episode_id", "step_hz"), on="episode_id")
        .filter(
            "timed",
            pl.col("step") > 0,  # An episode may begin in the middle of a move.
            pl.col("step") / pl.col("step_hz") + pl.col("first_press_s") >= 0,
            pl.col("steps") / pl.col("step_hz") >= pl.col("last_strike_s"),
        )
        .sort(preference, nulls_last=True)
        .unique("boss_anim_id", keep="first", maintain_order=True)
    )


def _frames(video: Path, times_s: np.ndarray) -> Iterator[np.ndarray]:
    width, height = frame_size(video)
    return read_frames(video, times_s, WIDTH_PX, 2 * max(round(WIDTH_PX * height / width / 2), 1))


def _cued(frame: np.ndarray, time_s: float, rolls: Sequence[Roll]) -> np.ndarray:
    """A thin border while a window is open, and a thick one with a word from its best moment."""
    frame, corner = frame.copy(), (frame.shape[1] - 1, frame.shape[0] - 1)
    if any(0 <= time_s - roll.best_s + 1e-6 < CUE_S for roll in rolls):
        cv2.rectangle(frame, (0, 0), corner, GREEN, 24)
        cv2.rectangle(frame, (0, 0), (112, 48), GREEN, cv2.FILLED)
        cv2.putText(frame, "ROLL", (14, 36), cv2.FONT_HERSHEY_SIMPLEX, 1.1, (0, 0, 0), 2)
    elif any(roll.from_s <= time_s <= roll.to_s for roll in rolls):
        cv2.rectangle(frame, (0, 0), corner, GREEN, 6)
    return frame


def _encoded(frames: Sequence[np.ndarray]) -> bytes:
    content = io.BytesIO()
    with av.open(content, "w", format="mp4") as container:
        options = {"crf": "28", "preset": "veryfast"}
        stream = container.add_stream("libx264", rate=FPS, options=options)
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return content.getvalue()


def _credit(episode: dict[str, Any]) -> str:
    parts = (episode["title"] or episode["source_name"], episode["channel"], episode["licence"])
    return ", ".join(filter(None, parts))
