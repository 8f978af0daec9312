"""What `features` prints. With the shipped names, each table fits 80 columns."""

import shutil
import textwrap
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ranni_datasets.ui.console import print_table, say

if TYPE_CHECKING:
    import polars as pl

    from ranni_features.advice import Advice

COMMON_SHARE = 0.25  # of a move's follow-ups
# From a heading to a column and its format, or to a function of the row.
type Columns = Mapping[str, tuple[str, str] | Callable[[dict[str, Any]], Any]]


def print_moves(moves: pl.DataFrame) -> None:
    seen = {"runs": ("runs", ","), "lasts\n(s)": ("seconds", ".1f")}
    strikes = {
        "strikes at\n(s)": ("strike_s", ".1f"),
        "damage": ("damage", ".0f"),
        "reach": ("reach", ".1f"),
    }
    attacks = moves["damage"].is_not_null()
    _print(moves.filter(attacks), seen | strikes, "Attacks")
    _print(moves.filter(~attacks), seen | {"hit": ("hit_share", ".0%")}, "Other moves")
    names = dict(moves.select("boss_anim_id", "name").iter_rows())
    pairs = moves.select("boss_anim_id", "name", "follow_ups").drop_nulls("follow_ups")
    pairs = pairs.explode("follow_ups").unnest("follow_ups")
    then = {
        "then": lambda row: row["next_anim_id"],
        "": lambda row: names.get(row["next_anim_id"]),
        "share": ("share", ".0%"),
    }
    _print(pairs.filter(pairs["share"] >= COMMON_SHARE), then, "Common follow-ups")


def print_windows(windows: pl.DataFrame) -> None:
    columns = {
        "lands\nat": ("strike_mean_s", ".2f"),
        "press\nfrom": ("press_from_s", ".2f"),
        "best": ("press_best_s", ".2f"),
        "to": ("press_to_s", ".2f"),
        "seen": ("swings", "d"),
        "hit:\nidle": ("hit_rate_undodged", ".0%"),
        "hit:\nbest": ("hit_rate_best", ".0%"),
    }
    _print(windows, columns)
    _paragraph(
        "Times are seconds from the attack's start; a press below 0 falls in the move before. "
        "The hit rates are with no press, and with the best. --json adds steps and intervals."
    )


def print_openings(openings: pl.DataFrame) -> None:
    columns = {f"{name} (s)": (f"{name}_s", ".2f") for name in ("from", "safe", "usual")}
    _print(openings, columns | {"seen": ("samples", ",")})
    _paragraph("90% of openings lasted 'safe' or longer. Fit attack and recovery in it.")


def print_coaching(table: pl.DataFrame, advice: Advice) -> None:
    _paragraph(" ".join(advice.summary), gap="")
    for place, tip in enumerate(advice.costliest, start=1):
        _paragraph(f"{place}. {tip.label}: {tip.text}", hanging="   ")
    counts = ("hits", "early", "late", "on_time", "no_roll", "unknown")
    columns: Columns = {"#": lambda row: row["strike"] + 1} | {
        name.replace("_", "\n"): (name, ",") for name in counts
    }
    _print(table.filter(table["hits"] > 0).drop_nulls("strike"), columns, "Hits by strike")


def _print(table: pl.DataFrame, columns: Columns, title: str = "") -> None:
    rows = [
        [row["boss_anim_id"], row["name"]]
        + [x(row) if callable(x) else _formatted(row[x[0]], x[1]) for x in columns.values()]
        for row in table.iter_rows(named=True)
    ]
    if rows:
        print_table(["id", "move", *columns], rows, title)


def _formatted(value: Any, spec: str) -> str | None:
    if isinstance(value, list):
        return ", ".join(format(one, spec) for one in value)
    return None if value is None else format(value, spec)


def _paragraph(text: str, gap: str = "\n", hanging: str = "") -> None:
    width = min(shutil.get_terminal_size().columns, 100)
    say(gap + textwrap.fill(text, width, subsequent_indent=hanging))
