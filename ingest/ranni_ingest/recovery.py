"""From journals to datasets: as each episode ends, or later if its recorder was killed."""

from contextlib import closing

from ranni_datasets.console import note
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision
from ranni_datasets.store import Workspace
from ranni_datasets.writer import add_episodes
from ranni_ingest.journal import Journal
from ranni_ingest.siphon import footage
from ranni_ingest.siphon.journal_episode import FOOTAGE, journal_episode
from ranni_ingest.siphon.link import Link, RefusedError
from ranni_ingest.udp import recording as udp


def recover(workspace: Workspace = None) -> list[Revision]:
    """Store every interrupted recording, and return the revisions that this made."""
    revisions = []
    for journal in Journal.abandoned(workspace):
        whole = True
        if journal.header.recording_id and not (journal.folder / FOOTAGE).exists():
            with closing(Link(journal.header.host)) as link:
                whole = fetch_footage(journal, link)
        if revision := store_journal(journal, workspace, keep=not whole):
            note(f"Recovered {journal.folder.name} into {revision}.")
            revisions.append(revision)
    return revisions


def fetch_footage(journal: Journal, link: Link) -> bool:
    """Whether that is settled. It is not while the server, which still has it, is out of reach."""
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
    header = journal.header
    episode = (udp.journal_episode if header.protocol == "udp" else journal_episode)(journal)
    revision = episode and add_episodes(
        header.dataset,
        [episode],
        message=f"Record {header.policy} play",
        replace=True,
        workspace=workspace,
    )
    if keep:
        journal.release()
    else:
        journal.discard()
    return revision
