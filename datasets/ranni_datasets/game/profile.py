"""Facts about the game and its bosses, which live in data files and not in code."""

from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, StringConstraints

from ranni_datasets.catalog import check_name, find_workspace
from ranni_datasets.errors import RanniError
from ranni_datasets.game.arena import Boundary, Point, read_boundary
from ranni_datasets.util.files import Document, read_yaml

DEFAULT_BOSS = "margit"
USUAL_STEP_HZ = 9.0  # of the public recordings, inferred from how fast the hero runs in them
USUAL_DODGE_PROB = 0.1  # dhmnr/ProjectRanni's collector always uses this, whatever its options
USUAL_EPISODE_STEPS = 1024  # as in the public recordings
ID_PREFIX = 1_000_000  # Digits above an animation's last six name the set that it is from.
HERO_ACTIONS = ("roll", "backstep", "attack", "critical", "flask")
_SHIPPED = Path(__file__).with_name("profiles")
_GAME = _SHIPPED / "elden_ring.yaml"

IdRanges = tuple[tuple[int, int], ...]  # inclusive
Span = tuple[NonNegativeFloat, NonNegativeFloat]  # the lowest and highest plausible value
MoveName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]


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


class HeroAction(Document):
    """Times are seconds from its start. Only the last six digits of an id count."""

    anim_ids: IdRanges
    length_s: PositiveFloat  # until the hero can walk
    roll_s: PositiveFloat  # until a roll can start
    attack_s: PositiveFloat  # until an attack or a flask can
    iframes_s: NonNegativeFloat = 0
    effect_s: NonNegativeFloat = 0  # when its blow or its heal lands
    travel: NonNegativeFloat = 0
    stamina: NonNegativeFloat = 0
    rest_s: NonNegativeFloat = 0  # until stamina returns


class Character(Document):
    """The factors are relative to the character in the recordings."""

    hp: PositiveInt
    stamina: PositiveInt
    damage_dealt_factor: Span = (1, 1)
    damage_taken_factor: Span = (1, 1)
    attack_damage: Span | None = None  # HP per hit; replaces the twin's own value

    @property
    def abilities(self) -> dict[str, Span]:
        return self.model_dump(exclude={"hp", "stamina"}, exclude_none=True)


class Entrance(Document):
    gate: tuple[float, float, float]  # X, Y and height, just outside the fog
    turn_mouse: int | None = None  # Stored twins and older profiles have it. Nothing uses it.
    hero_start: Point
    boss_start: Point


class Profile(Document):
    hero: HeroProfile
    hero_actions: dict[str, HeroAction]
    abilities: dict[str, Span]  # assumed, until recordings measure them
    characters: dict[str, Character]
    menu_keys: dict[str, tuple[str, ...]]
    npc_id: int | None = None  # the NpcId that the game gives this boss
    boundary: Boundary | None = None
    entrance: Entrance | None = None
    phase2_hp_frac: float = 0
    keybinds: dict[str, str]  # key or mouse button to action
    demo_vocabulary: tuple[int, ...] = ()  # the animation behind each index of a demo, from 1
    expert_roll_s: dict[int, tuple[float, ...]] = {}  # by boss animation
    flinch_anim_ids: IdRanges = ()
    backstep_anim_ids: IdRanges = ()  # the hero's
    move_names: dict[int, MoveName] = {}  # by boss animation

    def move_label(self, boss_anim_id: int) -> str:
        """`Tail swipe (2003024)`, or the bare id of a move that has no name."""
        name = self.move_names.get(boss_anim_id)
        return f"{name} ({boss_anim_id})" if name else str(boss_anim_id)

    def is_flinch(self, boss_anim_id: Any) -> Any:
        """Of an id, an array or a Polars expression. A flinch lies over a move that goes on."""
        own, found = boss_anim_id % ID_PREFIX, boss_anim_id < 0
        for low, high in self.flinch_anim_ids:
            found |= (low % ID_PREFIX <= own) & (own <= high % ID_PREFIX)
        return found & (boss_anim_id >= 0)


def is_dodge(action: str) -> bool:
    return action.lower().startswith(("dodge", "roll"))


def load_profile(boss: str, workspace: Path) -> Profile:
    """Merge the game's profile, the shipped boss profile and the workspace's, in that order.

    The workspace's is `profiles/BOSS.yaml`. Each changes only the entries it names; null removes.
    A `profiles/BOSS.arena.json` in the workspace replaces the boundary.
    """
    file_name = f"{check_name(boss, 'boss')}.yaml"
    paths = [_GAME, _SHIPPED / file_name, workspace / "profiles" / file_name]
    layers = [path for path in paths if path.exists()]
    facts = read_yaml(_GAME)
    ability_names = [*facts["abilities"]]
    for path in layers[1:]:
        facts = _with_layer(facts, read_yaml(path))
    if (traced := workspace / "profiles" / f"{boss}.arena.json").exists():
        facts["boundary"] = read_boundary(traced)
    profile = Profile.parse(facts, layers[-1])
    _check_entries(profile, ability_names, layers[-1])
    return profile


def profiled_bosses(workspace: Path) -> list[str]:
    paths = [*_SHIPPED.glob("*.yaml"), *workspace.glob("profiles/*.yaml")]
    paths += workspace.glob("profiles/*.arena.json")
    return sorted({path.stem.removesuffix(".arena") for path in paths} - {_GAME.stem})


def boss_with_npc_id(npc_id: float, workspace: Path) -> str | None:
    for boss in profiled_bosses(workspace):
        with suppress(RanniError):  # Skip a broken profile of another boss.
            if load_profile(boss, workspace).npc_id == npc_id:
                return boss
    return None


def _with_layer(facts: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    # A heading with nothing under it is null too, and should not remove what every profile needs.
    required = {name for name, field in Profile.model_fields.items() if field.is_required()}
    layer = {key: value for key, value in layer.items() if value is not None or key not in required}
    if isinstance(keybinds := layer.get("keybinds"), dict):
        facts = facts | {"keybinds": _not_rebound(facts["keybinds"], keybinds)}
    return _merged(facts, layer)


def _not_rebound(keybinds: dict[str, str], changes: dict[Any, Any]) -> dict[str, str]:
    """The bindings that `changes` leaves in force: those of neither its keys nor its actions.

    A rebound action's old keys would otherwise still be sent. Keys match in any case, and keep
    the user's spelling so that an error can quote it.
    """
    keys = {str(key).strip().upper() for key in changes}
    actions = [str(action).strip() for action in changes.values()]
    dodge_moved = any(map(is_dodge, actions))
    return {
        key: action
        for key, action in keybinds.items()
        if key.upper() not in keys
        if action not in actions and not (dodge_moved and is_dodge(action))
    }


def _merged(base: Any, changes: Any) -> Any:
    """Mappings merge at every depth. Lists and single values are replaced."""
    if not isinstance(changes, Mapping):
        return changes
    merged = {str(key): value for key, value in base.items()} if isinstance(base, Mapping) else {}
    for key, value in changes.items():
        if value is None:
            merged.pop(str(key), None)
        else:
            merged[str(key)] = _merged(merged.get(str(key)), value)
    return merged


def _check_entries(profile: Profile, names: list[str], origin: Path) -> None:
    for name, (low, high) in profile.abilities.items():
        if name not in names:
            close = get_close_matches(name, names, n=1)
            cure = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(names)}."
            raise RanniError(f"{origin}: there is no ability '{name}'. {cure}")
        if low > high:
            raise RanniError(f"{origin}: abilities.{name} must be [lowest, highest]. Swap them.")
    missing = [f"abilities.{name}" for name in names if name not in profile.abilities]
    missing += [f"hero_actions.{name}" for name in HERO_ACTIONS if name not in profile.hero_actions]
    missing += [f"menu_keys.{name}" for name in ("quit", "load") if name not in profile.menu_keys]
    if missing:
        raise RanniError(f"{origin}: {missing[0]} is empty. Give it a value, or leave it out.")


def load_character(
    character: str | Character, boss: str, workspace: Path | str | None = None
) -> Character:
    if isinstance(character, Character):
        return character
    presets = load_profile(boss, find_workspace(workspace)).characters
    if character not in presets:
        raise RanniError(f"There is no character {character!r}. Choose from {', '.join(presets)}.")
    return presets[character]
