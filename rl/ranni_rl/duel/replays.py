"""`rl replay`: choosing games, and the page that shows them."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.outputs import check_outputs, output_file, stored_files
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note, progress
from ranni_datasets.ui.page import templates
from ranni_datasets.ui.player import import_map, pack_tracks
from ranni_datasets.util.files import Document
from ranni_rl.duel.figures import evolution_sections
from ranni_rl.duel.fitness import TERMS
from ranni_rl.duel.generation import champion_wiring
from ranni_rl.duel.gif import COLOURS, write_gif
from ranni_rl.duel.observations import INPUTS
from ranni_rl.duel.rules import SIDES, TICK_HZ
from ranni_rl.duel.run_folder import Checkpoint, EvolutionRun
from ranni_rl.duel.traces import GameTrace, trace_games, weapons

PAGE = "replay.html"
PAGE_COMMAND, GIF_COMMAND = "rl replay", "rl replay --gif"
MAX_GAMES = 5_000
_NUMBER = r"[0-9]{1,9}"


class Replay(Document):
    page: Path
    gif: Path | None
    games: list[str]  # as GENERATION:GAME, in the order shown


def replay(
    run: Path | str,
    *,
    best: int = 5,
    trainer: str | None = None,
    generations: str | int = 5,
    game: str | None = None,
    page: Path | str | None = None,
    gif: Path | str | None = None,
    force: bool = False,
    workspace: Workspace = None,
) -> Replay:
    """Write a page of each side's `best` games, newest generation first, or of the one `game`."""
    evolution = EvolutionRun.latest(Path(run), workspace=workspace)
    if evolution is None or not (checkpoint := evolution.checkpoint()).generation:
        raise RanniError(f"{run} holds no finished generation. Name the --out of `rl evolve`.")
    page = Path(page or evolution.folder / PAGE)
    outputs = {PAGE_COMMAND: page, GIF_COMMAND: gif or None}
    check_outputs(outputs, force=force, inputs=stored_files(evolution.folder))
    rows = evolution.games(checkpoint.generation).filter("kept")
    if game is None:
        games = _best_games(
            rows, best, trainer, pick_generations(str(generations), checkpoint.generation)
        )
    else:
        games = _one_game(rows, game)
    with output_file(page, PAGE_COMMAND, force=force) as scratch:
        scratch.write_bytes(_render(evolution, checkpoint, games).encode())
    if gif:
        rules = evolution.card.config.rules
        with output_file(gif, GIF_COMMAND, force=force) as scratch:
            write_gif(scratch, rules, next(trace_games(rules, games[:1])))
    names = [f"{row['generation']}:{row['game']}" for row in games]
    return Replay(page=page, gif=Path(gif) if gif else None, games=names)


def pick_generations(text: str, played: int) -> list[int]:
    """`all`, the last `N`, a range `A-B` or a list `A,B,C`, as numbers from the newest."""
    wanted, newest_first = "".join(text.split()), range(played, 0, -1)
    if wanted == "all":
        chosen = list(newest_first)
    elif re.fullmatch(_NUMBER, wanted):
        chosen = list(newest_first[: int(wanted)])
    elif re.fullmatch(rf"{_NUMBER}(-{_NUMBER})?(,{_NUMBER}(-{_NUMBER})?)*,?", wanted):
        spans = [sorted(map(int, part.split("-"))) for part in wanted.rstrip(",").split(",")]
        chosen = [x for x in newest_first if any(span[0] <= x <= span[-1] for span in spans)]
    else:
        raise RanniError(f"--generations takes N, A-B, A,B,C or all, not {text!r}.")
    if not chosen:
        raise RanniError(f"No generation matches {text!r}. The run has 1 to {played}.")
    return chosen


def _best_games(
    rows: pl.LazyFrame, best: int, trainer: str | None, generations: list[int]
) -> list[dict[str, Any]]:
    sides = SIDES if trainer is None else [trainer.lower()]
    if sides[0] not in SIDES:
        raise RanniError(f"--trainer is tarnished or margit, not {trainer!r}.")
    if not 0 < best <= MAX_GAMES:
        raise RanniError(f"--best must be from 1 to {MAX_GAMES:,}, not {best}.")
    rows = rows.filter(pl.col("generation").is_in(generations))
    chosen = pl.concat(
        rows.filter(pl.col(f"{side}_rank") <= best)
        .sort("generation", f"{side}_rank", descending=[True, False])
        .with_columns(ranked_for=pl.lit(side))
        for side in sides
    )
    if (count := chosen.select(pl.len()).collect().item()) > MAX_GAMES:
        raise RanniError(
            f"That is {count:,} games, and a page holds {MAX_GAMES:,}. Lower --best, or choose "
            "fewer --generations."
        )
    if count < best * len(sides) * len(generations):
        note(f"Only {count:,} such games were kept. `rl evolve --keep-all` keeps every one.")
    return chosen.collect().to_dicts()


def _one_game(rows: pl.LazyFrame, name: str) -> list[dict[str, Any]]:
    wanted = pl.col("episode_id") == name
    if found := re.fullmatch(f"({_NUMBER}):({_NUMBER})", name):
        wanted = (pl.col("generation") == int(found[1])) & (pl.col("game") == int(found[2]))
    if not (games := rows.filter(wanted).with_columns(ranked_for=None).collect().to_dicts()):
        raise RanniError(
            f"No kept game is called {name!r}. Give GENERATION:GAME or an episode_id, as "
            '`datasets sql "from games where kept"` lists them.'
        )
    return games


def _render(evolution: EvolutionRun, checkpoint: Checkpoint, games: list[dict[str, Any]]) -> str:
    config, history = evolution.card.config, evolution.progress(checkpoint.generation)
    shown = []
    with progress("Replaying", len(games)) as report:
        for game, trace in zip(games, trace_games(config.rules, games), strict=True):
            facts = {key: value for key, value in game.items() if not isinstance(value, list)}
            shown.append(facts | {"frames": _packed(trace)})
            report(len(shown))
    # Older runs stored no champion but the last.
    for side in SIDES:
        history[-1][side]["champion"] = champion_wiring(config, side, checkpoint.camps[side])
    numbers = {game["generation"] for game in games}
    data = {
        "rules": config.rules.model_dump(),
        "weapons": [weapon.model_dump() | {"side": side} for side, weapon in weapons(config.rules)],
        "colours": COLOURS,
        "tickHz": TICK_HZ,
        "terms": TERMS,
        "inputs": INPUTS,
        "buttons": {side: config.rules.buttons(side) for side in SIDES},
        "generations": {row["generation"]: row for row in history if row["generation"] in numbers},
        "games": shown,
    }
    pages = templates("ranni_rl.duel")
    return pages.get_template("replay/replay.html").render(
        title=f"Tarnished against Margit: {evolution.card.dataset}",
        data=data,
        modules=import_map(pages, "replay"),
        sections=evolution_sections(history),
    )


def _packed(trace: GameTrace) -> str:
    """scene.js names the tracks in this order."""
    fighters = [trace.duel.fighter(side) for side in SIDES]
    tracks = [track for one in fighters for track in (one.x, one.y, one.angle, one.health)]
    tracks += [
        trace.invulnerable,
        *(x * hitbox.active for hitbox in trace.hitboxes for x in hitbox),
    ]
    return pack_tracks(np.round(tracks))
