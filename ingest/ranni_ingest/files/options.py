"""The user's import options. A value that is left out gets a default, listed in `assumed`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ranni_datasets.episodes.episode import Episode, build_episode
from ranni_datasets.game.profile import DEFAULT_BOSS, USUAL_STEP_HZ, Profile
from ranni_ingest.user_files import profile_bindings


@dataclass(frozen=True)
class ImportOptions:
    profile: Profile
    boss: str | None
    step_hz: float | None
    dodge_prob: float | None
    licence: str | None
    keybinds: dict[str, str] | None
    vocabulary: dict[int, int] | None

    @property
    def bindings(self) -> dict[str, str]:
        return self.keybinds or profile_bindings(self.profile)

    @property
    def untimed_hz(self) -> float:
        """The step rate of a file that has no times of its own."""
        return USUAL_STEP_HZ if self.step_hz is None else self.step_hz

    def episode(
        self,
        columns: dict[str, Any],
        source: str,
        path: Path,
        *,
        part: str = "",
        measured_hz: float | None = None,
        assumed: tuple[str, ...] = (),
        **details: Any,
    ) -> Episode:
        """`part` tells apart the episodes of a file that holds several."""
        guesses = {"boss": self.boss is None, "step_hz": self.step_hz is None and not measured_hz}
        return build_episode(
            columns,
            source=source,
            source_name=path.absolute().name + (f"#{part}" if part else ""),
            boss=self.boss or DEFAULT_BOSS,
            step_hz=measured_hz or self.untimed_hz,
            licence=self.licence,
            assumed=[*assumed, *(name for name, guessed in guesses.items() if guessed)],
            **details,
        )


def measured_hz(time_s: np.ndarray) -> float | None:
    """The mean rate, leaving out stalls."""
    gaps_s = np.diff(time_s)
    return (
        round(float(1 / gaps_s[gaps_s <= 4 * np.median(gaps_s)].mean()), 3) if len(gaps_s) else None
    )
