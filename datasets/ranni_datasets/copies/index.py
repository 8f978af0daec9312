"""Finding, in linear time, the stored or newly read episodes that overlap a given one."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ranni_datasets.copies.overlaps import DODGE, SIGNALS, Anchors, Signals, anchors_of, shared_rows
from ranni_datasets.episodes.episode import Episode
from ranni_datasets.storage.manifest import Shard
from ranni_datasets.storage.shards import episode_ids, read_episodes
from ranni_datasets.storage.store import Store
from ranni_datasets.util.files import replacing

ANCHORS_FOLDER = "anchors-1"  # a cache; change the number whenever the anchors change
MAX_FALSE_LEADS = 8  # failed comparisons per episode; keeps the time linear on repetitive play


class Content(NamedTuple):
    summary: dict[str, Any]
    signals: Signals
    columns: frozenset[str]  # of `steps`, that are not all null

    @classmethod
    def of(cls, episode: Episode) -> Content:
        steps = episode.steps
        named = zip(steps.column_names, steps.columns, strict=True)
        columns = {name: x for name, x in named if x.null_count < len(x)}
        signals = np.full((len(SIGNALS), len(steps)), np.nan, np.float32)
        for signal, name in enumerate(SIGNALS):
            if name in columns:
                signals[signal] = columns[name].to_numpy()
        if "dodge" in episode.summary["assumed"]:  # inferred, and so dependent on the step rate
            signals[DODGE] = np.nan
        return cls(episode.summary, signals, frozenset(columns))


class Overlap(NamedTuple):
    other: Content
    rows: np.ndarray  # the [start, stop) spans of our rows that `other` has too

    @property
    def steps(self) -> int:
        return int(np.diff(self.rows).sum())


def covers(overlaps: Iterable[Overlap], steps: int) -> bool:
    """Whether the overlaps together leave none of our rows out."""
    reached = 0
    for start, stop in sorted(tuple(span) for one in overlaps for span in one.rows):
        reached = max(reached, stop) if start <= reached else reached
    return reached == steps


class EpisodeIndex:
    """The episodes of some shards, or those of them in `only`, and any that are added."""

    def __init__(
        self, store: Store, shards: Iterable[Shard], only: Collection[str] | None = None
    ) -> None:
        self._store, self._only = store, only
        self.ids: list[str] = []  # an episode's `place` is its index in this list
        self._shards: list[tuple[Shard, int]] = []  # each with its first episode's place
        self._shard_at: list[int] = []
        for shard in dict.fromkeys(shards):
            ids = episode_ids(store, shard)
            if only is None or any(id in only for id in ids):
                self._shard_at += [len(self._shards)] * len(ids)
                self._shards.append((shard, len(self.ids)))
                self.ids += ids
        self.place_of = {id: place for place, id in enumerate(self.ids)}
        self._packed: dict[int, tuple[Content, pa.Buffer]] = {}
        self._added: dict[int, int] = {}  # from an anchor's hash to (place << 32) + row
        self._content_at = lru_cache(MAX_FALSE_LEADS)(self._unpack)

    def add(self, content: Content, anchors: Anchors) -> None:
        place, id = len(self.ids), content.summary["episode_id"]
        self.ids.append(id)
        self.place_of[id] = place
        self._pack(place, content)
        hashes, rows = anchors.sample()
        self._added.update(zip(hashes.tolist(), (rows + (place << 32)).tolist(), strict=True))

    def content(self, episode_id: str) -> Content:
        return self._content_at(self.place_of[episode_id])

    def overlaps(self, content: Content, anchors: Anchors, but: str = "") -> Iterator[Overlap]:
        """The indexed episodes that overlap `content`, likeliest first, except the id `but`."""
        false_leads, shown = 0, np.zeros(content.signals.shape[1], bool)
        for (place, offset), _ in self._leads(anchors).most_common():
            if self.ids[place] == but:
                continue
            other = self._content_at(place)
            rows = shared_rows(content.signals, other.signals, offset)
            if len(rows):
                yield Overlap(other, rows)
            false_leads += all(shown[start:stop].all() for start, stop in rows)
            if false_leads == MAX_FALSE_LEADS:
                return
            for start, stop in rows:
                shown[start:stop] = True

    def repetitive(self, share: float) -> list[str]:
        """The stored episodes with at least this share of anchors that also occur elsewhere."""
        hashes, places, _ = self._stored
        again = hashes[1:] == hashes[:-1]
        repeated = (np.append(again, False) | np.append(False, again))[: len(hashes)]
        enough = np.bincount(places, repeated) >= np.maximum(share * np.bincount(places), 1)
        return [self.ids[place] for place in np.flatnonzero(enough)]

    def _leads(self, anchors: Anchors) -> Counter[tuple[int, int]]:
        """Candidate matches: how many anchors suggest each (episode, row offset)."""
        leads: Counter[tuple[int, int]] = Counter()
        hashes, places, rows = self._stored
        if len(hashes):
            first, stop = (hashes.searchsorted(anchors.hashes, x) for x in ("left", "right"))
            for entry, found in ((first, stop > first), (stop - 1, stop > first + 1)):
                offsets = rows[entry[found]] - anchors.rows[found]
                leads.update(zip(places[entry[found]].tolist(), offsets.tolist(), strict=True))
        if self._added:
            entries = map(self._added.get, anchors.hashes.tolist())
            pairs = zip(entries, anchors.rows.tolist(), strict=True)
            leads.update((x >> 32, (x & 0xFFFFFFFF) - row) for x, row in pairs if x is not None)
        return leads

    @cached_property
    def _stored(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The hash, place and row of each stored anchor, sorted by hash."""
        parts = [(np.empty(0, np.uint64), np.empty(0, np.int32), np.empty(0, np.int32))]
        for shard, first in self._shards:
            hashes, places, rows = (
                x.to_numpy() for x in _shard_anchors(self._store, shard).columns
            )
            parts.append((hashes, places + first, rows))
        hashes, places, rows = map(np.concatenate, zip(*parts, strict=True))
        wanted = np.array([self._only is None or id in self._only for id in self.ids], bool)
        kept = np.flatnonzero(wanted[places])
        order = kept[np.argsort(hashes[kept], kind="stable")]
        return hashes[order], places[order], rows[order]

    def _pack(self, place: int, content: Content) -> None:
        packed = pa.compress(content.signals.tobytes(), "zstd")
        self._packed[place] = content._replace(signals=np.empty(0)), packed

    def _unpack(self, place: int) -> Content:
        if place not in self._packed:
            shard, first = self._shards[self._shard_at[place]]
            for number, episode in enumerate(read_episodes(self._store, [shard]), first):
                self._pack(number, Content.of(episode))
        content, packed = self._packed[place]
        raw = pa.decompress(packed, 4 * len(SIGNALS) * content.summary["steps"], "zstd")
        return content._replace(signals=np.frombuffer(raw, np.float32).reshape(len(SIGNALS), -1))


def _shard_anchors(store: Store, shard: Shard) -> pa.Table:
    """Cached on disk, so that a small import does not read all of a large dataset."""
    path = store.derived / ANCHORS_FOLDER / f"{shard.steps.sha256}.parquet"
    with suppress(OSError, pa.ArrowException), pq.ParquetFile(path) as file:
        return file.read()
    each = [anchors_of(Content.of(x).signals).sample() for x in read_episodes(store, [shard])]
    table = pa.table(
        {
            "hash": np.concatenate([x.hashes for x in each]),
            "place": np.repeat(np.arange(len(each), dtype=np.int32), [len(x.rows) for x in each]),
            "row": np.concatenate([x.rows for x in each]).astype(np.int32),
        }
    )
    with suppress(OSError), replacing(path) as scratch:  # The workspace may be read-only.
        pq.write_table(table, scratch, compression="zstd")
    return table
