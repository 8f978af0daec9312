"""A stored spatial twin: a `model.json`, and its arrays in one safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, get_type_hints

import jax
import numpy as np
import polars as pl

from ranni_datasets.game.profile import IdRanges
from ranni_models.artifacts.checkpoint import load_arrays, save_tree
from ranni_models.artifacts.folder import PARAMS_NAME, ModelCard, saving
from ranni_models.twin.spatial.params import SpatialParams

KIND = "spatial-twin"


class SpatialCard(ModelCard):
    hero_ranges: tuple[tuple[int, int, int], ...]  # lowest id, highest id, action
    flinch_anim_ids: IdRanges


@dataclass(frozen=True)
class SpatialTwin:
    card: SpatialCard
    params: SpatialParams

    @property
    def step_hz(self) -> float:
        return self.card.provenance.step_hz

    @property
    def hero_actions(self) -> pl.DataFrame:
        hero = self.params.hero
        names = ("anim_id", "length_s", "roll_s", "attack_s", "stamina_cost", "damage")
        columns = {name: getattr(hero, name) for name in names}
        return pl.DataFrame(columns | {"iframes_s": hero.iframes_s.mean(axis=0).clip(0)})[1:]

    @property
    def strikes(self) -> pl.DataFrame:
        """Each strike by the ensemble's mean, with the spread of its range."""
        own = self.params.strikes
        move = own.first.searchsorted(np.arange(len(own.hits)), side="right") - 1
        columns = {
            "boss_anim_id": self.params.boss.anim_ids[move],
            "start_s": own.start_s,
            "end_s": own.end_s.mean(axis=0),
            "speed": 1 / np.where(own.s_per_m > 0, own.s_per_m, np.nan),
            "range": own.range.mean(axis=0),
            "range_sd": own.range.std(axis=0),
            "arc_deg": np.degrees(2 * own.half_arc.mean(axis=0)).clip(max=360),
            "centre_deg": np.angle(np.exp(1j * own.centre).mean(axis=0), deg=True),
            "chance": own.chance.mean(axis=0),
            "damage": own.damage,
            "hits": own.hits,
        }
        return pl.DataFrame(columns, nan_to_null=True).filter(pl.col("hits") > 0)

    def equals(self, other: Self) -> bool:
        return jax.tree.all(jax.tree.map(np.array_equal, self.params, other.params))

    def save(self, folder: Path) -> None:
        with saving(folder, self.card):
            save_tree(self.params, folder / PARAMS_NAME)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        card, names = SpatialCard.of_folder(folder, KIND), _names(SpatialParams)
        flat, structure = jax.tree.flatten(names)
        return cls(card, structure.unflatten(load_arrays(flat, Path(folder, PARAMS_NAME))))


def _names(kind: Any, path: str = "") -> Any:
    """The same nested named tuples, holding each array's name in the file."""
    if kind is Any:
        return path.lstrip("/")
    return kind(*(_names(x, f"{path}/{name}") for name, x in get_type_hints(kind).items()))
