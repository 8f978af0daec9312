"""Importing files into a dataset: all of them as one revision, or none."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from ranni_datasets.catalog import find_workspace
from ranni_datasets.copies.deduplicate import Deduplicator
from ranni_datasets.episodes.episode import Episode
from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import DEFAULT_BOSS, load_profile
from ranni_datasets.revision import Revision
from ranni_datasets.storage.commit import latest_shards
from ranni_datasets.storage.store import Store, Workspace
from ranni_datasets.ui.console import counted, note, tracked
from ranni_datasets.util.files import read_json
from ranni_datasets.writer import add_episodes, writable_name
from ranni_ingest.files import npz
from ranni_ingest.files.discovery import TABLE_KINDS, Kind, discover
from ranni_ingest.files.options import ImportOptions
from ranni_ingest.files.press_rate import check_dodge_prob, infer_dodge_probs, scripted_error
from ranni_ingest.step_rate import check_stated_step_hz
from ranni_ingest.user_files import read_keybinds, read_vocabulary


def import_files(
    paths: Path | str | Sequence[Path | str],
    dataset: str,
    *,
    dodge_prob: float | None = None,
    step_hz: float | None = None,
    boss: str | None = None,
    licence: str | None = None,
    keybinds: Path | str | None = None,
    vocabulary: Path | str | None = None,
    workspace: Workspace = None,
) -> Revision:
    """Import files and folders of recordings. A keybinds or vocabulary file may be among them.

    `dodge_prob` is for random play, and `step_hz` for files without times of their own.
    """
    name = writable_name(dataset)
    check_stated_step_hz(step_hz)
    found = discover(map(Path, [paths] if isinstance(paths, Path | str) else paths))
    for path in [path for path, kind in found.items() if kind == "json"]:
        del found[path]
        is_vocabulary = "vocab" in read_json(path)
        if (vocabulary if is_vocabulary else keybinds) is not None:
            raise RanniError(
                f"{path} is the second file of its kind in this import. Name only one."
            )
        vocabulary, keybinds = (path, keybinds) if is_vocabulary else (vocabulary, path)
    options = ImportOptions(
        profile=load_profile(boss or DEFAULT_BOSS, find_workspace(workspace)),
        boss=boss,
        step_hz=step_hz,
        dodge_prob=dodge_prob,
        licence=licence,
        keybinds=None if keybinds is None else read_keybinds(Path(keybinds)),
        vocabulary=None if vocabulary is None else read_vocabulary(Path(vocabulary)),
    )
    if not found:
        raise RanniError("Keybinds and vocabularies hold no episodes. Name the recordings too.")
    dodge_probs = _dodge_probs([path for path, kind in found.items() if kind == "npz"], dodge_prob)
    store, rows = Store(workspace), dict[str, pa.Table]()

    def episodes() -> Iterator[Episode]:
        """This runs under the write lock, and fills `rows` before the writer reads them."""
        deduplicator = Deduplicator(store, latest_shards(store, name))
        for path in tracked(sorted(found, key=lambda x: found[x] in TABLE_KINDS), "Importing"):
            export = None
            if found[path] in TABLE_KINDS:
                from ranni_ingest.files.exported import open_export
                from ranni_ingest.files.table import read_steps_table

                export = open_export(path)
                read = read_steps_table(path, found[path], options, export)
            else:
                read = _read(path, found[path], dodge_probs, options)
            for episode in read:
                keep_id = export is not None and episode.summary["episode_id"] in export.summaries
                if admitted := deduplicator.admit(episode, keep_id=keep_id):
                    yield admitted
            if export:
                export.add_extra_rows(rows, store, name)
        deduplicator.report()

    message = f"Import {counted(len(found), 'file')}"
    return add_episodes(dataset, episodes(), message=message, rows=rows, workspace=workspace)


def _dodge_probs(paths: list[Path], stated: float | None) -> dict[Path, float | None]:
    """Each policy file's press probability, or None for a script. All are tested together."""
    counts = {path: npz.count_presses(path) for path in tracked(paths, "Counting presses")}
    counts = {path: count for path, count in counts.items() if count is not None}
    scripted = [path for path, count in counts.items() if count.scripted]
    drawn = [path for path, count in counts.items() if not count.scripted]
    if scripted and stated is not None:
        raise scripted_error(str(scripted[0]))
    if scripted:
        note(
            f"Stored with no press probability, as the presses follow a pattern: {_some(scripted)}."
        )
    if not drawn:
        return dict.fromkeys(scripted)
    presses, steps, _ = np.transpose([counts[path] for path in drawn])
    if stated is not None:
        check_dodge_prob(stated, presses, steps, [str(path) for path in drawn])
        return dict.fromkeys(drawn, stated)
    folders = np.unique([str(path.parent) for path in drawn], return_inverse=True)[1]
    probs = dict(zip(drawn, infer_dodge_probs(presses, steps, folders), strict=True))
    if unclear := [path for path, prob in probs.items() if np.isnan(prob)]:
        note(f"The press probability is unclear for {_some(unclear)}. State it with --dodge-prob.")
    return probs | dict.fromkeys(scripted)


def _some(paths: list[Path]) -> str:
    return f"{counted(len(paths), 'file')}, such as {paths[0]}"


def _read(
    path: Path, kind: Kind, dodge_probs: dict[Path, float | None], options: ImportOptions
) -> Iterator[Episode]:
    # Each reader loads only when it is needed: together their libraries take a second to import.
    if path in dodge_probs:
        yield npz.read_policy(path, dodge_probs[path], options)
    elif kind == "npz":
        yield npz.read_demo(path, options)
    elif kind == "siphon":
        from ranni_ingest.files.siphon_folder import read_recording

        yield read_recording(path, options)
    else:
        from ranni_ingest.files.zarr import read_zarr

        yield from read_zarr(path, options)
