"""A game's key table and reward terms. The defaults are Undertale's."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from ranni_datasets.errors import RanniError
from ranni_datasets.util.files import Document, read_yaml

GAMES = Path(__file__).with_name("games")


class Press(Document):
    """One action."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    key: str | None = Field(default=None, min_length=1)  # "a+b" is a chord; None only waits
    hold_ms: float = Field(default=70, ge=0, le=5000)
    name: str | None = None

    @property
    def label(self) -> str:
        return self.name or self.key or "wait"

    @property
    def keys(self) -> list[str]:
        return [] if self.key is None else ["+"] if self.key == "+" else self.key.split("+")


def _distinct(presses: tuple[Press, ...]) -> tuple[Press, ...]:
    if len({press.label for press in presses}) < len(presses):
        raise ValueError("two actions are called the same, so give one a name")
    return presses


KeyTable = Annotated[
    tuple[Press, ...], Field(min_length=1, max_length=256), AfterValidator(_distinct)
]
UNDERTALE_KEYS = (
    *(Press(key=arrow, hold_ms=70) for arrow in ("up", "down", "left", "right")),
    Press(key="z", hold_ms=30),
    Press(key="x", hold_ms=30),
    Press(hold_ms=35),
)


class GameConfig(Document):
    keys: KeyTable = UNDERTALE_KEYS
    reset_keys: tuple[Press, ...] = ()  # pressed in turn at `RESET`
    changes: dict[str, float] = {}  # pay for each unit by which a reading rises
    novelties: dict[str, float] = {}  # pay for each value of a reading that is new since `RESET`

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, content: object) -> object:
        """A YAML heading with nothing under it is null."""
        is_mapping = isinstance(content, dict)
        return {key: x for key, x in content.items() if x is not None} if is_mapping else content

    @classmethod
    def named(cls, game: str | Path) -> Self:
        """From a YAML file, or the name of a shipped one."""
        shipped = {path.stem: path for path in sorted(GAMES.glob("*.yaml"))}
        path = shipped.get(str(game), Path(game))
        if not path.is_file():
            raise RanniError(f"{game} is no file. Name a YAML file, or {' or '.join(shipped)}.")
        return cls.parse(read_yaml(path), path)
