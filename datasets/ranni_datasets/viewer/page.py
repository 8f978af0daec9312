"""`datasets view`: one offline page. Each episode is compressed, and unpacked only when shown."""

from pathlib import Path
from typing import Any

from ranni_datasets.episodes.quality import FLAG_REASONS
from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Profile, load_profile
from ranni_datasets.outputs import check_outputs, output_file
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import all_episodes
from ranni_datasets.sql.database import matching_episodes
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.page import templates
from ranni_datasets.ui.player import import_map
from ranni_datasets.viewer.timelines import SCALES, WORD_COLUMNS, pack_timelines
from ranni_datasets.viewer.videos import COMMAND, VideoFolder

MAX_STEPS = 25_000_000


def write_viewer(
    dataset: str | Revision,
    out: Path | str | None = None,
    *,
    where: str | None = None,
    force: bool = False,
    workspace: Workspace = None,
) -> Path:
    """Write the page, with only its own videos in a folder beside it, and return its path.

    `force` replaces a page or video that this function did not write, or that has been edited.
    """
    revision = open_dataset(dataset, workspace)
    out = Path(out or f"{revision.name}.html")
    check_outputs({COMMAND: out}, force=force)
    selection = all_episodes(revision)
    if where is not None:
        selection = selection.only(matching_episodes(revision, where))
        if selection.episodes.is_empty():
            raise RanniError(f"No episode of {revision} matches --where {where!r}. Loosen it.")
    if not 0 < (steps := selection.episodes["steps"].sum()) <= MAX_STEPS:
        raise RanniError(f"That is {steps:,} steps; a page holds 1 to {MAX_STEPS:,}. Use --where.")
    episodes = selection.episodes.sort("source_name", "source_start_s").to_dicts()
    videos = VideoFolder.plan(revision, {x["video"] for x in episodes} - {None}, out, force)
    timelines = pack_timelines(selection)
    for episode in episodes:
        address = videos.addresses.get(episode["video"])
        episode |= {"video": address, "video_withheld": bool(episode["video"]) and not address}
        episode |= timelines.episodes[episode["episode_id"]]
    data = {
        "episodes": episodes,
        "scales": list(SCALES.items()),
        "word_columns": WORD_COLUMNS,
        "word_lists": timelines.word_lists,
        "reasons": FLAG_REASONS,
        "bosses": {
            boss: _boss_facts(load_profile(boss, revision.store.workspace))
            for boss in selection.episodes["boss"].unique()
        },
    }
    template = templates().get_template("viewer/viewer.html")
    page = template.stream(
        title=str(revision), data=data, modules=import_map(templates(), "viewer")
    )
    with output_file(out, COMMAND, force=force) as scratch:
        page.dump(str(scratch), encoding="utf-8")
    videos.update()
    return out


def _boss_facts(profile: Profile) -> dict[str, Any]:
    return {
        "hero": profile.hero.model_dump(),
        "move_names": profile.move_names,
        "boundary": profile.boundary and profile.boundary.corners,
    }
