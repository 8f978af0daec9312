"""`datasets pull`."""

from ranni_datasets.catalog import catalog_entry, split_reference, update_catalog
from ranni_datasets.errors import RanniError
from ranni_datasets.hub.remote import Snapshot, with_retries
from ranni_datasets.hub.sync import fetch_named, repo_for, synchronise
from ranni_datasets.revision import Revision
from ranni_datasets.storage.store import Store, Workspace
from ranni_datasets.ui.console import note


def pull(dataset: str, repo: str | None = None, workspace: Workspace = None) -> Revision:
    """Bring a dataset up to date with the Hub, and replace any of its files that are damaged.

    If both sides have changed, the new latest revision has the changes of both. No pin moves,
    and a dataset that has a repository in the catalog keeps it.
    """
    store, (name, wanted) = Store(workspace), split_reference(dataset)
    entry = catalog_entry(store.workspace, name)
    repo = repo_for(name, entry, repo)

    def attempt() -> Revision:
        snapshot = Snapshot.of(store, repo)
        latest = synchronise(snapshot, name)
        if entry.repo in (None, repo):
            update_catalog(store.workspace, name, repo=repo, hub_commit=snapshot.commit)
        else:
            note(f"A push or pull of '{name}' with no --repo still goes to {entry.repo}.")
        if entry.pin:
            fetch_named(snapshot, name, entry.pin)
        found = fetch_named(snapshot, name, wanted) if wanted not in (None, "latest") else latest
        if found is None:
            raise RanniError(f"{repo} has no revision '{wanted}'. Its owner can push {dataset}.")
        return Revision.at(store, name, found)

    with store.writing():
        return with_retries(attempt, repo)
