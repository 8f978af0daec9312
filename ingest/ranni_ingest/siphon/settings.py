"""Users' Siphon and recorder TOML files, and what a live run takes from them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, PositiveFloat

from ranni_datasets.catalog import check_name, find_workspace
from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import (
    DEFAULT_BOSS,
    Entrance,
    Profile,
    load_profile,
    profiled_bosses,
)
from ranni_datasets.storage.store import Workspace
from ranni_datasets.util.files import Document, read_toml
from ranni_ingest.hosts import check_host
from ranni_ingest.journal import Loadout
from ranni_ingest.siphon.conditions import Condition, parse_condition
from ranni_ingest.user_files import profile_bindings, read_keybinds

DEFAULT_HOST = "127.0.0.1:50051"
PRESETS = Path(__file__).with_name("presets")
MAX_EPISODE_S, MAX_FIGHT_S = 300, 600  # unless a recorder file says otherwise
FOG_SHARE = 2 / 3  # of the way from an entrance's gate to where the hero starts

ConditionText = Annotated[str, AfterValidator(lambda text: parse_condition(text).text)]
ResetMethod = Literal["bonfire", "save_reload"]


class Attribute(Document):
    pattern: Annotated[str, Field(pattern=r"^\s*(([0-9A-Fa-f]{2}|\?\??)\s*)+$")]
    offsets: tuple[Annotated[int, Field(ge=0, lt=2**63)], ...]
    type: Literal["int", "float", "bool", "array", "binary"]
    length: Annotated[int, Field(ge=0, lt=2**31)] = 0
    method: str = ""
    mask: Annotated[int, Field(ge=0, lt=2**32)] = 255


class _Process(Document):
    name: str
    window_name: str = ""


class MemoryMap(Document):
    model_config = ConfigDict(extra="ignore")
    process_info: _Process
    attributes: dict[str, Attribute]


class Stop(Document):
    condition: ConditionText
    reset_method: ResetMethod = "save_reload"


class _Episode(Document):
    name: str = ""
    description: str = ""
    attributes: tuple[str, ...] = ()  # Every attribute that has a column is read anyway.
    start_condition: ConditionText | None = None
    stop_conditions: tuple[Stop, ...] = ()
    stop_condition: ConditionText | None = None
    reset_method: ResetMethod = "save_reload"
    save_file_name: str | None = None
    save_file_dir: str | None = None


class _Server(Document):
    host: str = DEFAULT_HOST


class _Recording(Document):
    output_directory: str = ""  # The server can send back only what is in ./recordings.
    max_episode_duration: PositiveFloat | None = None
    show_preview: bool = True


class _Upload(Document):
    enabled: bool = False
    repo_id: str | None = None


class RecorderFile(Document):
    server: _Server = _Server()
    recording: _Recording = _Recording()
    upload: _Upload = _Upload()
    episodes: Annotated[dict[str, _Episode], Field(min_length=1)]


@dataclass(frozen=True)
class Setup:
    """Everything about one boss on one server."""

    host: str
    boss: str
    workspace: Path
    profile: Profile
    memory: MemoryMap
    bindings: dict[str, str]
    start: Condition | None  # With none, a fight starts at the boss's first move.
    stops: tuple[tuple[Condition, ResetMethod], ...]
    max_episode_s: float
    max_fight_s: float  # of a policy's, which may be slow and careful
    save_file: tuple[str, str] | None  # folder and name, only if the user allowed restoring it
    push_to: str | None
    boss_stated: bool  # by the user, and not by default or by a run
    loadout: Loadout
    _reload: Callable[..., Setup] = field(repr=False, compare=False)

    @classmethod
    def load(
        cls,
        host: str | None = None,
        *,
        boss: str | None = None,
        recorder: Path | str | None = None,
        siphon: Path | str | None = None,
        keybinds: Path | str | None = None,
        restore_save: bool = False,
        workspace: Workspace = None,
        expected_boss: str | None = None,
        game_version: str | None = None,
        character: str | None = None,
        weapon: str | None = None,
    ) -> Self:
        """`recorder`, `siphon` and `keybinds` are users' own files, in place of our presets.

        `expected_boss`, such as a run's, is taken unless `boss` or the recorder file names another.
        `game_version`, `character` and `weapon` are stored with each episode, in the user's words.
        """
        folder, memory_path = find_workspace(workspace), Path(siphon or PRESETS / "memory.toml")
        file = _read_recorder(Path(recorder)) if recorder else RecorderFile.model_construct()
        name, episode = (
            _chosen(file, boss, expected_boss, folder, recorder)
            if recorder
            else _preset(boss or expected_boss or DEFAULT_BOSS)
        )
        profile = load_profile(name, folder)
        stated = {"game_version": game_version, "character": character, "weapon": weapon}
        stated = {key: (text or "").strip() or None for key, text in stated.items()}
        options: dict[str, Any] = {"recorder": recorder, "siphon": siphon, "keybinds": keybinds}
        options |= {"boss": boss, "restore_save": restore_save, "workspace": folder, **stated}
        setup = cls(
            host=check_host(host or file.server.host, DEFAULT_HOST),
            boss=name,
            workspace=folder,
            profile=profile,
            memory=MemoryMap.parse(read_toml(memory_path), memory_path),
            bindings=read_keybinds(Path(keybinds)) if keybinds else profile_bindings(profile),
            start=_start(episode, profile.entrance),
            stops=tuple(
                (parse_condition(stop.condition), stop.reset_method) for stop in _stops(episode)
            ),
            max_episode_s=file.recording.max_episode_duration or MAX_EPISODE_S,
            max_fight_s=file.recording.max_episode_duration or MAX_FIGHT_S,
            save_file=_save_file(episode) if restore_save else None,
            push_to=file.upload.repo_id if file.upload.enabled else None,
            boss_stated=bool(boss or (recorder and name in file.episodes)),
            loadout=Loadout(**stated),
            _reload=partial(cls.load, host, **options),
        )
        for condition in filter(None, (setup.start, *(stop for stop, _ in setup.stops))):
            if unknown := [x for x in condition.attributes if x not in setup.memory.attributes]:
                raise RanniError(
                    f"'{condition.text}' needs {unknown[0]}, which {memory_path.name} does not "
                    "define. Mend the name, or give a Siphon TOML that has it with --siphon."
                )
        return setup

    def with_character(self, character: str) -> Setup:
        return replace(self, loadout=self.loadout.model_copy(update={"character": character}))

    def expecting(self, boss: str) -> Setup:
        """The same files for that boss, unless the user named another."""
        return self if boss == self.boss else self._reload(expected_boss=boss)


def _read_recorder(path: Path) -> RecorderFile:
    return RecorderFile.parse(read_toml(path), path)


def _preset(boss: str) -> tuple[str, _Episode]:
    path = PRESETS / f"{check_name(boss, 'boss')}.toml"
    return boss, _read_recorder(path).episodes[boss] if path.exists() else _Episode()


def _chosen(
    file: RecorderFile, boss: str | None, expected: str | None, workspace: Path, origin: object
) -> tuple[str, _Episode]:
    """A lone entry serves any boss, unless it is named after another that has a profile."""
    if (wanted := boss or expected) in file.episodes:
        return wanted, file.episodes[wanted]
    if len(file.episodes) > 1:
        cure = f"Add [episodes.{wanted}] to it." if wanted else "Choose one with --boss."
        raise RanniError(f"{origin} has {', '.join(file.episodes)}. {cure}")
    ((key, episode),) = file.episodes.items()
    if wanted and key in profiled_bosses(workspace):
        raise RanniError(
            f"{origin} has the start and stop conditions of {key}, not of {wanted}. "
            f"Add [episodes.{wanted}] to it, or leave out --recorder."
        )
    return check_name(wanted or key, "boss"), episode


def _start(episode: _Episode, entrance: Entrance | None) -> Condition | None:
    """The user's condition, else being past the gate, where that is known."""
    if episode.start_condition:
        return parse_condition(episode.start_condition)
    if entrance is None:
        return None
    # The fog is taken to lie across the axis along which the hero enters.
    way = [entrance.hero_start[axis] - entrance.gate[axis] for axis in range(2)]
    axis = int(abs(way[1]) > abs(way[0]))
    fog = entrance.gate[axis] + FOG_SHARE * way[axis]
    return parse_condition(
        f"HeroGlobalPos{'XY'[axis]} {'>' if way[axis] > 0 else '<'} {round(fog, 1):g}"
    )


def _stops(episode: _Episode) -> tuple[Stop, ...]:
    if episode.stop_conditions:
        return episode.stop_conditions
    if episode.stop_condition:
        return (Stop(condition=episode.stop_condition, reset_method=episode.reset_method),)
    stated = "reset_method" in episode.model_fields_set
    return (
        Stop(condition="HeroHp <= 0", reset_method=episode.reset_method if stated else "bonfire"),
        Stop(condition="NpcHp <= 0", reset_method=episode.reset_method),
    )


def _save_file(episode: _Episode) -> tuple[str, str]:
    if not (episode.save_file_dir and episode.save_file_name):
        raise RanniError(
            "--restore-save needs save_file_dir and save_file_name, in the file that --recorder "
            "names."
        )
    return episode.save_file_dir, episode.save_file_name
