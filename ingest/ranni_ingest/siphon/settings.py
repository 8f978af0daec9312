"""Users' Siphon and recorder TOML files, and what a live run takes from them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, PositiveFloat

from ranni_datasets.catalog import check_name, find_workspace
from ranni_datasets.errors import RanniError
from ranni_datasets.files import Document, read_toml
from ranni_datasets.profile import DEFAULT_BOSS, Profile, load_profile
from ranni_datasets.store import Workspace
from ranni_ingest.hosts import check_host
from ranni_ingest.siphon.conditions import Condition, parse_condition
from ranni_ingest.user_files import profile_bindings, read_keybinds

DEFAULT_HOST = "127.0.0.1:50051"
PRESETS = Path(__file__).with_name("presets")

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
    start_condition: ConditionText = "HeroHp > 0"
    stop_conditions: tuple[Stop, ...] = ()
    stop_condition: ConditionText | None = None
    reset_method: ResetMethod = "save_reload"
    save_file_name: str | None = None
    save_file_dir: str | None = None


class _Server(Document):
    host: str = DEFAULT_HOST


class _Recording(Document):
    output_directory: str = ""  # The server can send back only what is in ./recordings.
    max_episode_duration: PositiveFloat = 300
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
    start: Condition
    stops: tuple[tuple[Condition, ResetMethod], ...]
    max_episode_s: float
    save_file: tuple[str, str] | None  # folder and name, only if the user allowed restoring it
    push_to: str | None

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
    ) -> Self:
        """`recorder`, `siphon` and `keybinds` are users' own files, in place of our presets."""
        file = _recorder_file(recorder, check_name(boss or DEFAULT_BOSS, "boss"))
        boss, episode = _chosen(file, boss, recorder)
        folder, memory_path = find_workspace(workspace), Path(siphon or PRESETS / "memory.toml")
        profile = load_profile(boss, folder)
        single = Stop(
            condition=episode.stop_condition or "HeroHp <= 0", reset_method=episode.reset_method
        )
        stops = episode.stop_conditions or (single,)
        setup = cls(
            host=check_host(host or file.server.host, DEFAULT_HOST),
            boss=boss,
            workspace=folder,
            profile=profile,
            memory=MemoryMap.parse(read_toml(memory_path), memory_path),
            bindings=read_keybinds(Path(keybinds)) if keybinds else profile_bindings(profile),
            start=parse_condition(episode.start_condition),
            stops=tuple((parse_condition(stop.condition), stop.reset_method) for stop in stops),
            max_episode_s=file.recording.max_episode_duration,
            save_file=_save_file(episode) if restore_save else None,
            push_to=file.upload.repo_id if file.upload.enabled else None,
        )
        for condition in (setup.start, *(stop for stop, _ in setup.stops)):
            if unknown := [x for x in condition.attributes if x not in setup.memory.attributes]:
                raise RanniError(
                    f"'{condition.text}' needs {unknown[0]}, which {memory_path.name} does not "
                    "define. Mend the name, or give a Siphon TOML that has it with --siphon."
                )
        return setup


def _recorder_file(path: Path | str | None, boss: str) -> RecorderFile:
    if path is None and not (PRESETS / f"{boss}.toml").exists():
        stops: Any = [{"condition": "HeroHp <= 0"}, {"condition": "NpcHp <= 0"}]
        return RecorderFile(episodes={boss: _Episode(stop_conditions=stops)})
    path = Path(path or PRESETS / f"{boss}.toml")
    return RecorderFile.parse(read_toml(path), path)


def _chosen(file: RecorderFile, boss: str | None, origin: object) -> tuple[str, _Episode]:
    if boss in file.episodes:
        return boss, file.episodes[boss]
    if len(file.episodes) > 1:
        raise RanniError(f"{origin} has {', '.join(file.episodes)}. Choose one with --boss.")
    ((key, episode),) = file.episodes.items()
    return check_name(boss or key, "boss"), episode


def _save_file(episode: _Episode) -> tuple[str, str]:
    if not (episode.save_file_dir and episode.save_file_name):
        raise RanniError(
            "--restore-save needs save_file_dir and save_file_name, in the file that --recorder "
            "names."
        )
    return episode.save_file_dir, episode.save_file_name
