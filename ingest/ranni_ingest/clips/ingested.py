"""What a dataset already has of each video, so that nothing is fetched or stored twice."""

import hashlib
from collections import Counter, defaultdict
from typing import Any

from ranni_datasets.episodes.episode import Episode
from ranni_datasets.storage.commit import latest_shards
from ranni_datasets.storage.shards import read_table
from ranni_datasets.storage.store import Store
from ranni_datasets.util.files import Document
from ranni_datasets.writer import add_episodes, catch_up
from ranni_ingest.clips.names import UNKNOWN_BOSS
from ranni_ingest.clips.request import Result, Settings, Video


class _Visits(Document):
    """For each hash of settings: the episode ids that a video gave, or why it gave none."""

    found: dict[str, list[str] | str] = {}


class IngestedVideos:
    def __init__(self, store: Store, dataset: str, settings: Settings, again: bool) -> None:
        self._store, self._dataset, self._again = store, dataset, again
        self._key = hashlib.sha256(settings.model_dump_json().encode()).hexdigest()[:16]
        self._rows: dict[str, dict[str, Any]] = {}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        catch_up(store, dataset)
        for shard in latest_shards(store, dataset):
            rows = read_table(store, shard, "episodes")
            self._remember(rows.filter(rows["source_start_s"].is_valid()).to_pylist())

    def earlier_result(self, video: Video) -> Result | None:
        """The earlier result if the video need not be read again, or else None."""
        visits = self._visits(video).found
        found = visits.get(self._key)
        if self._again:
            return None
        if isinstance(found, str):
            message = f"{found} That is from an earlier run; --again reads it anew."
            return Result(video.name, "failed", 0, message, video.listed)
        # Stored episodes with no local record of reading the video were pulled or merged in.
        if (found and set(found) <= self._rows.keys()) or (not visits and self._stored(video)):
            return Result(video.name, "skipped", 0, "It is already there.", video.listed)
        return None

    def add(self, video: Video, episodes: list[Episode]) -> Result:
        """Store the attempts, except those already stored with another time range or step rate."""
        stored, new, improved, holders = self._stored(video), [], [], []
        for episode in episodes:
            id = episode.summary["episode_id"]
            rivals = [x for x in stored if x != id and _overlap(self._rows[x], episode.summary)]
            holders += rivals or [id]
            if rivals:
                continue
            if id not in self._rows:
                new.append(episode)
            elif better := self._improvement(episode, self._rows[id]):
                improved.append(better)
        if kept := new + improved:
            message, workspace = f"Ingest {video.name}", self._store.workspace
            add_episodes(self._dataset, kept, message=message, replace=True, workspace=workspace)
        self._remember([episode.summary for episode in kept])
        self._record(video, holders)
        tally = Counter(f"{x.summary['boss']} {x.summary['outcome']}" for x in episodes)
        found = ", ".join(f"{kind} ({count})" for kind, count in tally.items())
        message = f"Attempts by boss and outcome: {found}. New to the dataset: {len(new)}."
        return Result(video.name, "added" if kept else "skipped", len(new), message, video.listed)

    def no_fight(self, video: Video, reason: str) -> None:
        if self._store.root.exists():  # A failure does not start a workspace.
            self._record(video, reason)

    def _improvement(self, episode: Episode, old: dict[str, Any]) -> Episode | None:
        """The episode, if it should replace the stored one. A known name or licence is kept."""
        new = episode.summary | {"licence": episode.summary["licence"] or old["licence"]}
        if new["boss"] == UNKNOWN_BOSS and "boss" not in old["assumed"]:
            new["assumed"] = [name for name in new["assumed"] if name != "boss"]
        if new["boss"] == UNKNOWN_BOSS:
            new["boss"] = old["boss"]
        differs = self._again or any(new[key] != old[key] for key in ("steps", "boss", "licence"))
        return episode._replace(summary=new) if differs and new["steps"] >= old["steps"] else None

    def _stored(self, video: Video) -> list[str]:
        """Another file may have the same name, but its episodes have other ids."""
        visited = (x for x in self._visits(video).found.values() if isinstance(x, list))
        ids = {*self._by_name[video.name], *(id for ids in visited for id in ids)}
        rows = (self._rows[id] for id in sorted(ids) if id in self._rows)
        return [
            row["episode_id"]
            for row in rows
            if row["episode_id"] == video.episode_id(row["source_start_s"], row["step_hz"])
        ]

    def _remember(self, rows: list[dict[str, Any]]) -> None:
        for row in rows:
            self._rows[row["episode_id"]] = row
            self._by_name[row["source_name"]].append(row["episode_id"])

    def _visits(self, video: Video) -> _Visits:
        path = self._store.root / "videos" / f"{video.file_stem}.json"
        return _Visits.load(path) if path.exists() else _Visits()

    def _record(self, video: Video, found: list[str] | str) -> None:
        visits = _Visits(found=self._visits(video).found | {self._key: found})
        visits.save(self._store.root / "videos" / f"{video.file_stem}.json")


def _overlap(a: dict[str, Any], b: dict[str, Any]) -> bool:
    ends_s = (row["source_start_s"] + (row["steps"] - 1) / row["step_hz"] for row in (a, b))
    return max(a["source_start_s"], b["source_start_s"]) < min(ends_s)
