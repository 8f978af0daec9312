"""From journals to datasets: as each episode ends, or later if its recorder was killed."""

from contextlib import closing

from ranni_datasets.episodes.episode import Episode
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision
from ranni_datasets.storage.commit import latest_shards
from ranni_datasets.storage.gc import lineage
from ranni_datasets.storage.shards import episode_ids
from ranni_datasets.storage.store import Store, Workspace
from ranni_datasets.ui.console import note
from ranni_datasets.writer import add_episodes, catch_up
from ranni_ingest.journal import STORED, Header, Journal
from ranni_ingest.siphon import footage
from ranni_ingest.siphon.journal_episode import FOOTAGE, journal_episode
from ranni_ingest.siphon.link import Link, RefusedError
from ranni_ingest.siphon.transport import IN_PROCESS
from ranni_ingest.udp import recording as udp


def recover(workspace: Workspace = None, *, strict: bool = True) -> list[Revision]:
    """Store every interrupted recording, and return the revisions that this made.

    An episode that was stored before and then removed stays removed. A journal that cannot be
    read is left as it is, and once the others are stored that is an error, if `strict`.
    """
    revisions, unread = [], []
    for journal in Journal.abandoned(workspace):
        try:
            header = journal.header
        except RanniError as error:
            unread.append(f"The journal {journal.folder.name} is left as it is. {error}")
            continue
        if revision := _recover_one(journal, header, workspace):
            note(f"Recovered {journal.folder.name} into {revision}.")
            revisions.append(revision)
    if unread and strict:
        raise RanniError(" ".join(unread))
    for message in unread:
        note(message)
    return revisions


def _recover_one(journal: Journal, header: Header, workspace: Workspace) -> Revision | None:
    whole = True
    server_is_gone = header.host.startswith(f"{IN_PROCESS}:")  # It ended with the recorder.
    if header.recording_id and not server_is_gone and not (journal.folder / FOOTAGE).exists():
        with closing(Link(header.host)) as link:
            whole = fetch_footage(journal, link)
    episode, store = _episode_of(journal), Store(workspace)
    with store.writing():
        if episode and _was_removed(episode, journal, store):
            note(f"{journal.folder.name} was removed from '{header.dataset}', and stays out.")
            journal.discard()
            return None
        return _store(episode, journal, workspace, keep=not whole)


def fetch_footage(journal: Journal, link: Link) -> bool:
    """Download the video and key log. False if they are still on the server, to fetch later."""
    if (recording_id := journal.header.recording_id) is None:
        return True
    try:
        footage.stop_recording(link)
        footage.download(link, recording_id, journal.folder / FOOTAGE)
    except RefusedError as error:
        note(f"The episode is stored without its video and logged keys. {error}")
    except RanniError as error:
        note(f"The video and logged keys are still on the server, for `ingest recover`. {error}")
        return False
    return True


def store_journal(journal: Journal, workspace: Workspace, *, keep: bool = False) -> Revision | None:
    """A journal that is kept replaces its episode when it is stored again."""
    return _store(_episode_of(journal), journal, workspace, keep=keep)


def _episode_of(journal: Journal) -> Episode | None:
    return (udp.journal_episode if journal.header.protocol == "udp" else journal_episode)(journal)


def _was_removed(episode: Episode, journal: Journal, store: Store) -> bool:
    name, episode_id = journal.header.dataset, episode.summary["episode_id"]
    catch_up(store, name)
    latest = latest_shards(store, name)
    if not latest or any(episode_id in episode_ids(store, shard) for shard in latest):
        return False
    if (journal.folder / STORED).exists():  # This holds even after `gc` has dropped the history.
        return True
    # A kill can come between storing an episode and marking or discarding its journal.
    history = lineage(store, name, store.refs(name).latest)
    shards = {x.episodes.path: x for id in history for x in store.manifest(name, id).shards}
    return any(episode_id in episode_ids(store, shard) for shard in shards.values())


def _store(
    episode: Episode | None, journal: Journal, workspace: Workspace, *, keep: bool
) -> Revision | None:
    header = journal.header
    revision = episode and add_episodes(
        header.dataset,
        [episode],
        message=f"Record {header.policy} play",
        replace=True,
        workspace=workspace,
    )
    if keep:
        (journal.folder / STORED).touch()
        journal.release()
    else:
        journal.discard()
    return revision
