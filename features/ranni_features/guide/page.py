"""`features guide`: gathering a boss's attacks, clips and coaching into one page."""

import base64
import math
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.outputs import check_outputs, output_file, require_page_name
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import IS_RANDOM, Selection, clean_episodes
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import counted, note
from ranni_datasets.ui.page import templates
from ranni_features.advice import Advice, advise
from ranni_features.best_windows import best_windows, window_sources
from ranni_features.coaching import players_fights, review
from ranni_features.fights import Fights, load_fights
from ranni_features.guide.attacks import Attack, list_attacks, minutes_of
from ranni_features.guide.clips import Clip, cut_clips
from ranni_features.windows import Windows
from ranni_features.windows.page import CURVE_MEANINGS, strike_charts

COMMAND = "features guide"
# Videos are most often of other people, and show no presses.
_BY_A_PLAYER = (
    ~IS_RANDOM
    & (pl.col("policy").fill_null("human") == "human")
    & pl.col("hits").is_not_null()
    & ~pl.col("source").is_in(["youtube", "video", "simulated"])
)


@dataclass(frozen=True)
class Guide:
    attacks: list[Attack]  # the most dangerous first
    clips: dict[int, Clip]  # by animation
    advice: Advice | None


def write_guide(
    dataset: str | Revision,
    out: Path | str,
    *,
    player: str | Revision | None = None,
    force: bool = False,
    workspace: Workspace = None,
) -> Guide:
    """Write the page. It coaches `player`'s recordings, or else a person's in the dataset."""
    require_page_name(out)
    check_outputs({COMMAND: out}, force=force)
    episodes = clean_episodes(open_dataset(dataset, workspace))
    # A player's habits would decide which attacks seem dangerous. Random play has none.
    random = episodes.where(IS_RANDOM)
    fights = load_fights(random) if len(random.episodes) else players_fights(episodes.revision)
    sources = window_sources(fights)
    windows = best_windows(sources)
    if not (attacks := list_attacks(fights, windows)):
        raise RanniError(f"{episodes.revision} shows no attack of the boss. Add more recordings.")
    episodes = episodes.where(pl.col("boss") == fights.selection.boss)
    if player is None:
        coached = _own_fights(episodes.where(_BY_A_PLAYER), fights)
    else:
        coached = players_fights(open_dataset(player, workspace))
        if coached.selection.boss != fights.selection.boss:
            raise RanniError(
                f"{coached.selection.revision} is of {coached.selection.boss}, and the guide of "
                f"{fights.selection.boss}. Give --player recordings of the same boss."
            )
    guide = Guide(
        attacks,
        cut_clips(episodes.with_video(), attacks, fights.profile.hero),
        advise(review(coached, windows), coached) if coached else None,
    )
    with output_file(out, COMMAND, force=force) as scratch:
        scratch.write_bytes(_render(guide, fights, sources).encode())
    return guide


def _own_fights(played: Selection, fights: Fights) -> Fights | None:
    if played.episodes.is_empty():
        return None
    if played.ids == fights.selection.ids:
        return fights
    try:
        return load_fights(played)
    except RanniError as error:  # The guide is still worth having.
        note(f"The guide has no coaching. {error}")
        return None


def _timeline_s(attack: Attack) -> tuple[float, float]:
    """The span that an attack's timeline shows, in whole half seconds."""
    times_s = [0, *(x for roll in attack.rolls for x in (roll.from_s, roll.to_s, *roll.strikes_s))]
    if attack.opening:
        times_s.append(attack.opening.from_s + attack.opening.safe_s)
    return math.floor(2 * min(times_s)) / 2, math.floor(2 * max(times_s) + 1) / 2


def _render(guide: Guide, fights: Fights, sources: dict[str, Windows]) -> str:
    measured = [x.boss_anim_id for x in guide.attacks if x.basis == "measured"]
    evidence = {anim_id: strike_charts(sources["measured"], anim_id) for anim_id in measured}
    template = templates("ranni_features").get_template("guide.html")
    return template.render(
        title=f"How to dodge {fights.selection.boss.replace('_', ' ').title()}",
        guide=guide,
        tips={tip.boss_anim_id: tip.text for tip in guide.advice.tips} if guide.advice else {},
        evidence=evidence,
        curve_meaning=CURVE_MEANINGS["random"],
        has_charts=bool(evidence),
        profile=fights.profile,
        selection=fights.selection,
        random_play=fights.selection.episodes.select(IS_RANDOM.all()).item(),
        minutes=minutes_of(fights),
        timeline_s=_timeline_s,
        counted=counted,
        base64=lambda content: base64.b64encode(content).decode(),
    )
