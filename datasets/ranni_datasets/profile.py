"""Facts about the game and its bosses, which live in data files and not in code."""

from pathlib import Path
from typing import Any

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from ranni_datasets.arena import Boundary, Point, read_boundary
from ranni_datasets.catalog import check_name, find_workspace
from ranni_datasets.errors import RanniError
from ranni_datasets.files import Document, read_yaml

DEFAULT_BOSS = "margit"
USUAL_STEP_HZ = 9.0  # upstream's unpaced loop, inferred from how fast the hero runs
USUAL_DODGE_PROB = 0.1  # what upstream's collector uses, whatever it is told
USUAL_EPISODE_STEPS = 1024  # as in the public recordings
_SHIPPED = Path(__file__).with_name("profiles")

IdRanges = tuple[tuple[int, int], ...]  # inclusive
Span = tuple[NonNegativeFloat, NonNegativeFloat]  # of a value that is not known exactly


class Stagger(Document):
    anim_ids: IdRanges
    lock_s: PositiveFloat  # until the hero may roll again


class HeroProfile(Document):
    run_anim_id: int
    roll_anim_ids: IdRanges
    press_to_roll_s: PositiveFloat
    roll_s: PositiveFloat
    iframes_s: PositiveFloat
    staggers: dict[str, Stagger]

    def is_rolling(self, anim_id: Any) -> Any:
        """For one id, or an array of them."""
        return sum((low <= anim_id) & (anim_id <= high) for low, high in self.roll_anim_ids) > 0


class Character(Document):
    """The factors are relative to the character in the recordings."""

    hp: PositiveInt
    stamina: PositiveInt
    damage_dealt_factor: Span = (1, 1)
    damage_taken_factor: Span = (1, 1)
    attack_damage: Span | None = None  # HP a blow, in place of the twin's ability

    @property
    def abilities(self) -> dict[str, Span]:
        return self.model_dump(exclude={"hp", "stamina"}, exclude_none=True)


class Entrance(Document):
    gate: tuple[float, float, float]  # X, Y and height, just outside the fog
    turn_mouse: int  # to face it
    hero_start: Point
    boss_start: Point


class Profile(Document):
    hero: HeroProfile
    abilities: dict[str, Span]  # assumed, until recordings measure them
    characters: dict[str, Character]
    menu_keys: dict[str, tuple[str, ...]]
    boundary: Boundary | None = None
    entrance: Entrance | None = None
    phase2_hp_frac: float = 0
    keybinds: dict[str, str]  # key or mouse button to action
    demo_vocabulary: tuple[int, ...] = ()  # the animation behind each index of a demo, from 1
    expert_roll_s: dict[int, tuple[float, ...]] = {}  # by boss animation


def is_dodge(action: str) -> bool:
    return action.lower().startswith(("dodge", "roll"))


def load_profile(boss: str, workspace: Path) -> Profile:
    """The game's facts, then ours about this boss, then the workspace's `profiles/BOSS.yaml`.

    A `profiles/BOSS.arena.json` in the workspace replaces the boundary.
    """
    file_name = f"{check_name(boss, 'boss')}.yaml"
    paths = [_SHIPPED / "elden_ring.yaml", _SHIPPED / file_name, workspace / "profiles" / file_name]
    layers = [path for path in paths if path.exists()]
    facts = {key: value for path in layers for key, value in read_yaml(path).items()}
    if (traced := workspace / "profiles" / f"{boss}.arena.json").exists():
        facts["boundary"] = read_boundary(traced)
    return Profile.parse(facts, layers[-1])


def load_character(
    character: str | Character, boss: str, workspace: Path | str | None = None
) -> Character:
    if isinstance(character, Character):
        return character
    presets = load_profile(boss, find_workspace(workspace)).characters
    if character not in presets:
        raise RanniError(f"There is no character {character!r}. Choose from {', '.join(presets)}.")
    return presets[character]
