"""What an import or a merge does with an episode that duplicates or overlaps a stored one."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from ranni_datasets.copies.index import Content, EpisodeIndex, Overlap, covers
from ranni_datasets.copies.overlaps import DISTANCE, anchors_of, could_be_same, rounding
from ranni_datasets.copies.stored import is_firsthand, readable_shards
from ranni_datasets.episodes.episode import ID_LENGTH, STEP_HZ_TOLERANCE, Episode
from ranni_datasets.schema import SIMULATED, TABLE
from ranni_datasets.splits import id_beside
from ranni_datasets.storage.manifest import Shard
from ranni_datasets.storage.store import Store
from ranni_datasets.ui.console import counted, note


class Deduplicator:
    """Checks the episodes of one write against a dataset's shards. Needs the write lock."""

    def __init__(self, store: Store, shards: Sequence[Shard]) -> None:
        self._store, self._shards = store, set(shards)
        self._here = EpisodeIndex(store, shards)
        self._stored_ids = set(self._here.ids)
        self._left_out: list[str] = []

    def admit(self, episode: Episode, *, keep_id: bool = False) -> Episode | None:
        """The episode as it should be written, or None if the dataset already has all its rows.

        `keep_id` is for episodes of another dataset, which stay even if they overlap each other.
        """
        content = Content.of(episode)
        anchors = anchors_of(content.signals)
        admitted = episode
        if not self._is_known_by_id(episode, keep_id):
            episode, same = self._with_free_id(episode, content)
            admitted = episode
            overlaps = [same] if same else [*self._here.overlaps(content, anchors)]
            if keep_id and not same:
                overlaps = [x for x in overlaps if _id(x.other) in self._stored_ids]
            if overlaps:
                admitted = self._among_copies(episode, content, overlaps, keep_id)
            elif not keep_id and (other := next(self._elsewhere.overlaps(content, anchors), None)):
                admitted = self._from_another_dataset(episode, content, other)
        if admitted is None:
            self._left_out.append(episode.summary["source_name"])
        elif admitted.replaces or _id(admitted) not in self._here.place_of:
            self._here.add(content._replace(summary=admitted.summary), anchors)
        return admitted

    def report(self) -> None:
        if self._left_out:
            note(
                f"Left out {counted(len(self._left_out), 'episode')} that the dataset already "
                f"holds in another form, such as {self._left_out[0]}."
            )

    @cached_property
    def _elsewhere(self) -> EpisodeIndex:
        store = self._store
        latest = [(name, id) for name in store.names() if (id := store.refs(name).latest)]
        return EpisodeIndex(
            store, (x for x in readable_shards(store, latest) if x not in self._shards)
        )

    def _is_known_by_id(self, episode: Episode, keep_id: bool) -> bool:
        """Live and video episodes are matched by id, which hashes more than their rows."""
        if not (is_firsthand(episode.summary) or episode.write_video):
            return False
        if _id(episode) in self._here.place_of:
            return self._here.content(_id(episode)).summary["steps"] == len(episode.steps)
        return keep_id

    def _with_free_id(self, episode: Episode, content: Content) -> tuple[Episode, Overlap | None]:
        """Rename the episode if a different one has its id. If it is that one, give the overlap."""
        while (id := _id(episode)) in self._here.place_of:
            other = self._here.content(id)
            if could_be_same(content.signals, other.signals):
                return episode, Overlap(other, np.array([[0, len(episode.steps)]]))
            digest = hashlib.sha256(id.encode() + np.nan_to_num(content.signals).tobytes())
            episode = episode.renamed(digest.hexdigest()[:ID_LENGTH])
        return episode, None

    def _among_copies(
        self, episode: Episode, content: Content, overlaps: list[Overlap], keep_id: bool
    ) -> Episode | None:
        longest = max(overlaps, key=lambda x: (x.steps, x.other.summary["steps"]))
        other, id = longest.other, _id(longest.other)
        episode, steps = _inheriting(episode, other), len(episode.steps)
        has_video = bool(episode.write_video or episode.summary["video"])
        loses_video = other.summary["video"] is not None and not has_video
        alone = all(_id(x.other) == id for x in overlaps)
        if longest.steps == other.summary["steps"] and _has_all_of(content, other):
            if _has_all_of(other, content):
                return episode.renamed(id)  # The writer skips it, or takes it as a correction.
            if (alone or longest.steps == steps) and not loses_video:
                licence = episode.summary["licence"] or other.summary["licence"]
                fuller = episode._replace(summary=episode.summary | {"licence": licence})
                return fuller.renamed(id if id in self._stored_ids else _id(episode))._replace(
                    replaces=id
                )
        if covers(overlaps, steps) and (not has_video or "video_time_s" in other.columns):
            return None
        return episode if keep_id else episode.renamed(id_beside(id, _id(episode)))

    def _from_another_dataset(
        self, episode: Episode, content: Content, overlap: Overlap
    ) -> Episode:
        """A whole copy takes its original's id, and a piece gets an id in the same splits."""
        other, id = overlap.other, _id(overlap.other)
        episode = _inheriting(episode, other)
        is_original = _has_all_of(content, other) and not _has_all_of(other, content)
        if is_original and episode.summary["source"] != TABLE:
            return episode
        whole = overlap.steps == len(episode.steps) == other.summary["steps"]
        free = id not in self._here.place_of
        return episode.renamed(id if whole and free else id_beside(id, _id(episode)))


def _id(episode: Episode | Content) -> str:
    return episode.summary["episode_id"]


def _has_all_of(ours: Content, theirs: Content) -> bool:
    """Whether ours has as many rows, the same measured columns, and distances as precise."""
    return (
        ours.summary["steps"] >= theirs.summary["steps"]
        and ours.columns >= theirs.columns - {"dodge_prob"}
        and (
            "dist_to_boss" not in theirs.columns
            or rounding(ours.signals[DISTANCE]) <= rounding(theirs.signals[DISTANCE])
        )
    )


def _inheriting(episode: Episode, original: Content) -> Episode:
    """The episode, with the original's boss and step rate in place of assumed ones."""
    ours, theirs = episode.summary, original.summary
    guessed = {"boss", "step_hz"} & set(ours["assumed"])
    if ours["source"] == TABLE and abs(ours["step_hz"] / theirs["step_hz"] - 1) < STEP_HZ_TOLERANCE:
        guessed |= {"step_hz"} if is_firsthand(theirs) else set()  # Row times have jitter.
    summary = ours | {key: theirs[key] for key in guessed}
    summary["assumed"] = sorted({*ours["assumed"]} - guessed | {*theirs["assumed"]} & guessed)
    if theirs["source"] == SIMULATED:
        summary["source"] = SIMULATED
    if "step_hz" in ours["assumed"] and summary["step_hz"] != ours["step_hz"]:
        time_s = np.arange(len(episode.steps)) / summary["step_hz"]
        episode = episode.with_columns(time_s=pa.array(time_s))
    return episode._replace(summary=summary)
