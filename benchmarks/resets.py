"""Resets in a row against the stand-in, with nobody at the PC, on its virtual clock."""

import argparse
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from measure import print_records

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from reset_drill import ENDINGS, drill


def row(boss: str, sensitivity: float, count: int, character: str) -> dict:
    with TemporaryDirectory() as folder:
        resets = drill(Path(folder), boss, sensitivity, count, character)
    seconds = [reset.game_s for reset in resets]
    return {
        "Boss": boss,
        "Sensitivity": sensitivity,
        "After a death, win, timeout": [sum(x.after == end for x in resets) for end in ENDINGS],
        "Good resets": f"{sum(reset.good for reset in resets)} of {len(resets)}",
        "Needed a retry": sum(reset.retried for reset in resets),
        "Hero already hurt": sum(reset.hero_hurt for reset in resets),
        "Median s": round(median(seconds)),
        "Longest s": round(max(seconds)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resets", type=int, default=100, help="for each row")
    parser.add_argument("--bosses", nargs="+", default=["margit", "bellwarden"])
    parser.add_argument("--sensitivities", nargs="+", type=float, default=[0.5, 1, 2])
    parser.add_argument("--character", default="level1")
    options = parser.parse_args()
    print_records(
        [
            row(boss, sensitivity, options.resets, options.character)
            for boss in options.bosses
            for sensitivity in options.sensitivities
        ]
    )
