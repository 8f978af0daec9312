"""A stored twin, which people can read and edit: a folder of CSV tables and a `model.json`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from ranni_datasets.game.arena import Boundary
from ranni_datasets.game.profile import Entrance, HeroProfile
from ranni_datasets.util.files import write_bytes
from ranni_models.artifacts.folder import TWIN_TABLES, ModelCard, saving
from ranni_models.twin.table_files import SHIPPED_TWIN as SHIPPED_TWIN
from ranni_models.twin.table_files import read_tables


class TwinCard(ModelCard):
    hero: HeroProfile
    start_anim_id: int
    boundary: Boundary | None
    entrance: Entrance | None
    phase2_hp_frac: float


@dataclass(frozen=True)
class Twin:
    card: TwinCard
    constants: pl.DataFrame
    staggers: pl.DataFrame
    strikes: pl.DataFrame
    moves: pl.DataFrame
    transitions: pl.DataFrame
    footwork: pl.DataFrame
    noise: pl.DataFrame
    abilities: pl.DataFrame

    @property
    def step_hz(self) -> float:
        return self.card.provenance.step_hz

    def constant(self, name: str) -> float:
        return dict(self.constants.iter_rows())[name]

    def equals(self, other: Twin) -> bool:
        same_tables = (getattr(self, x).equals(getattr(other, x)) for x in TWIN_TABLES)
        return self.card == other.card and all(same_tables)

    def save(self, folder: Path) -> None:
        with saving(folder, self.card):
            for name in TWIN_TABLES:
                write_bytes(folder / f"{name}.csv", getattr(self, name).write_csv().encode())

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        card = TwinCard.of_folder(folder, "twin")
        return cls(card, **read_tables(Path(folder), card.hero))
