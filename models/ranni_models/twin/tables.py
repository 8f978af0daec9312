"""A twin as people read it and as it is stored: a folder of CSV tables and a `model.json`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from ranni_datasets.arena import Boundary
from ranni_datasets.errors import RanniError
from ranni_datasets.files import write_bytes
from ranni_datasets.profile import Entrance, HeroProfile
from ranni_models.folder import CARD_NAME, ModelCard, require_kind, saving

TABLES = (
    "constants",
    "staggers",
    "strikes",
    "moves",
    "transitions",
    "footwork",
    "noise",
    "abilities",
)
SHIPPED_TWIN = Path(__file__).with_name("margit")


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

    def save(self, folder: Path) -> None:
        with saving(folder, self.card):
            for name in TABLES:
                write_bytes(folder / f"{name}.csv", getattr(self, name).write_csv().encode())

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        folder = Path(folder)
        require_kind(folder, "twin")
        card = TwinCard.load(folder / CARD_NAME)
        return cls(card, *(_read_table(folder / f"{name}.csv") for name in TABLES))


def _read_table(path: Path) -> pl.DataFrame:
    try:
        return pl.read_csv(path.read_bytes(), infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        raise RanniError(f"{path} is not a readable table ({error}). Fit it again.") from error
