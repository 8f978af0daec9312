"""Looking at a dataset's revisions, and naming them."""

import re
from typing import Any

from ranni_datasets.catalog import catalog_entry, check_name, read_catalog, update_catalog
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.storage.gc import lineage
from ranni_datasets.storage.store import MIN_PREFIX_LENGTH, Store, Workspace


def list_datasets(workspace: Workspace = None) -> list[dict[str, Any]]:
    """Every dataset that is stored or catalogued. Nothing is downloaded."""
    store = Store(workspace)
    rows = []
    for name in sorted({*store.names(), *read_catalog(store.workspace).datasets}):
        entry, latest = catalog_entry(store.workspace, name), store.refs(name).latest
        latest = latest or (entry.pin and store.find(name, entry.pin))  # Only that was fetched.
        absent = {"dataset": name, "revision": None, "episodes": None, "steps": None}
        totals = Revision.at(store, name, latest).totals() if latest else absent
        rows.append(totals | {"pin": entry.pin, "repo": entry.repo})
    return rows


def history(dataset: str | Revision, workspace: Workspace = None) -> list[dict[str, Any]]:
    """Newest first: for a bare name every revision, and for `NAME@REV` that one's ancestry."""
    revision = open_dataset(dataset, workspace)
    store, name = revision.store, revision.name
    refs, pin = store.refs(name), catalog_entry(store.workspace, name).pin
    whole = dataset == name
    ids = list(lineage(store, name, refs.latest if whole else revision.id))
    ids += sorted(set(store.revision_ids(name)) - set(ids)) if whole else []
    names = {"latest": refs.latest, "pinned": pin and store.find(name, pin), **refs.tags}
    rows = [
        one.totals()
        | one.manifest.model_dump(include={"parent", "created", "message"})
        | {"names": [label for label, id in names.items() if id == one.id]}
        for one in (Revision.at(store, name, id) for id in ids)
    ]
    return sorted(rows, key=lambda row: row["created"], reverse=True)


def diff(old: str | Revision, new: str | Revision, workspace: Workspace = None) -> dict[str, list]:
    """The episodes `added`, `removed` and `changed` between two revisions, of any datasets."""
    from ranni_datasets.storage.shards import episodes_by_id

    sides = (open_dataset(side, workspace) for side in (old, new))
    before, after = (episodes_by_id(side.store, side.manifest.shards) for side in sides)

    def entry(row: dict[str, Any]) -> dict[str, Any]:
        return {key: row[key] for key in ("episode_id", "source_name", "steps")}

    return {
        "added": [entry(row) for id, row in after.items() if id not in before],
        "removed": [entry(row) for id, row in before.items() if id not in after],
        "changed": [
            entry(row) | {"columns": [key for key in row if row[key] != before[id][key]]}
            for id, row in after.items()
            if id in before and row != before[id]
        ],
    }


def tag(
    dataset: str | Revision, label: str, *, move: bool = False, workspace: Workspace = None
) -> Revision:
    """Name a revision. A tag that is in use moves only if `move` is set."""
    revision = open_dataset(dataset, workspace)
    store, name = revision.store, revision.name
    if check_name(label, "tag") == "latest" or re.fullmatch(
        f"[0-9a-f]{{{MIN_PREFIX_LENGTH},}}", label.lower()
    ):
        raise RanniError(f"The tag '{label}' could be mistaken for a revision. Try 'v-{label}'.")
    with store.writing():
        tags = store.refs(name).tags
        if tags.get(label, revision.id) != revision.id and not move:
            raise RanniError(f"{name}@{label} is another revision. Pass --move to move the tag.")
        store.update_refs(name, tags=tags | {label: revision.id})
    return revision


def pin(dataset: str, workspace: Workspace = None) -> Revision:
    """Make the bare name mean this revision. Given a bare name, pin the latest."""
    revision = open_dataset(dataset if "@" in dataset else f"{dataset}@latest", workspace)
    with revision.store.writing():
        update_catalog(revision.store.workspace, revision.name, pin=revision.id)
    return revision


def unpin(name: str, workspace: Workspace = None) -> None:
    store = Store(workspace)
    if catalog_entry(store.workspace, name).pin is None:
        raise RanniError(f"catalog.yaml has no pin for '{name}'. `datasets list` shows the pins.")
    with store.writing():
        update_catalog(store.workspace, name, pin=None)
