"""Each side's fitness in a finished game."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from ranni_datasets.util.files import Document
from ranni_rl.duel.rules import Rules, Side, foe_of

Weight = Annotated[float, Field(ge=0, le=1e6)]
MIN_WALK = 50  # pixels, under which a fighter has stood still
FULL_APPROACH = 400


class Fitness(Document):
    """Each weight is its term's largest size. The last three terms are penalties."""

    version: str = Field(default="1", pattern=r"^[A-Za-z0-9._-]{1,32}$")
    damage_dealt: Weight = 100
    approach: Weight = 10
    win: Weight = 80  # With less, wounding strong foes scores higher than killing weak ones.
    haste: Weight = 20
    damage_taken: Weight = 40
    standing_still: Weight = 45
    fall: Weight = 50

    @field_validator("version", mode="before")
    @classmethod
    def _as_text(cls, version: Any) -> Any:
        if isinstance(version, float):
            raise ValueError("YAML reads 1.10 as 1.1, so quote it, or write it as v1.10")
        return str(version) if isinstance(version, int) else version

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if not self.damage_taken < self.standing_still < self.fall:
            raise ValueError(
                "damage_taken < standing_still < fall must hold, or giving up would pay"
            )
        return self

    def terms(self, rules: Rules, end: Any, side: Side) -> dict[str, Any]:
        """`end` is a finished `Duel`, or a batch. Standing still or falling forfeits all gains."""
        me, foe = end.fighter(side), end.fighter(foe_of(side))
        fell, still = end.fell & (side == "tarnished"), me.walked < MIN_WALK
        # Margit earns nothing from a fall, which he could simply wait for.
        earning, struck = ~fell & ~still, ~fell & ~still & ~end.fell
        won = struck & (foe.health <= 0)
        shares = {
            "damage_dealt": struck * (1 - foe.health / rules.body(foe_of(side)).health),
            "approach": earning * (me.approached / FULL_APPROACH).clip(0, 1),
            "win": 1.0 * won,
            "haste": won * (1 - end.ticks / rules.max_ticks),
            "damage_taken": me.health / rules.body(side).health - 1,
            "standing_still": 0.0 - (still & ~fell),
            "fall": 0.0 - fell,
        }
        return {name: getattr(self, name) * share for name, share in shares.items()}


TERMS = tuple(name for name in Fitness.model_fields if name != "version")
