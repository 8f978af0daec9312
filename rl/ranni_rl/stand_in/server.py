"""`rl serve`: starting and stopping the stand-in."""

from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self

from ranni_datasets.catalog import find_workspace
from ranni_datasets.errors import RanniError
from ranni_datasets.game import profile
from ranni_datasets.storage.store import Workspace
from ranni_ingest.siphon.settings import Setup
from ranni_rl.stand_in.clocks import RealClock, VirtualClock
from ranni_rl.stand_in.endpoints import DirectEndpoint, GrpcEndpoint
from ranni_rl.stand_in.faults import Faults
from ranni_rl.stand_in.game.boss_file import BossFile
from ranni_rl.stand_in.game.characters import CHARACTERS, Character
from ranni_rl.stand_in.game.damage import damage
from ranni_rl.stand_in.game.loading import load_boss
from ranni_rl.stand_in.game.world import World
from ranni_rl.stand_in.machine import Machine
from ranni_rl.stand_in.memory import FIELD_NAMES
from ranni_rl.stand_in.service import Service

MAX_SPEED = 100


class StandIn:
    """Serves from the moment it is made, and the game waits for its first client.

    On the real clock it listens on loopback, where port 0 takes a free one. On the virtual clock,
    `host` can be reached only from this process, and time passes only while its client waits.
    """

    def __init__(
        self,
        port: int = 0,
        *,
        boss: str | Path | BossFile = "margit",
        character: str | Character | profile.Character = "recorded",
        clock: Literal["real", "virtual"] = "real",
        speed: float = 1,
        start: Literal["fight", "grace"] = "fight",
        faults: Faults | None = None,
        frame_size: tuple[int, int] = (640, 360),
        seed: int = 0,
        workspace: Workspace = None,
    ) -> None:
        self.faults, self._workspace = faults or Faults(), workspace
        _check_options(port, clock, speed, start, self.faults)
        boss_file = boss if isinstance(boss, BossFile) else load_boss(boss)
        self._profile_name = None if isinstance(boss, BossFile) else Path(boss).stem
        self.world = World(boss_file, self._character(character, boss_file), seed)
        if start == "fight":
            self.world.start_fight()
        self.clock = VirtualClock() if clock == "virtual" else RealClock()
        self.machine = Machine(self.world, self.clock, speed, self.faults, seed)
        with ExitStack() as stack:
            folder = stack.enter_context(TemporaryDirectory(prefix="ranni-stand-in-"))
            self.service = Service(self.machine, Path(folder), frame_size)
            stack.callback(lambda: self.service.capture and self.service.StopRecording(None))
            if isinstance(self.clock, VirtualClock):
                self._endpoint = DirectEndpoint(self.service, self.clock, speed)
            else:
                self._endpoint = GrpcEndpoint(self.service, port)
                stack.callback(self.clock.repeat(0.05 / speed, self._keep_time))
            self.listen()
            stack.callback(self._endpoint.shut_down)
            self._closing = stack.pop_all()

    @property
    def host(self) -> str:
        return self._endpoint.host

    @property
    def port(self) -> int:
        return self._endpoint.port

    def setup(self, **options: Any) -> Setup:
        """For a client. The options are `Setup.load`'s, and the boss is named after its file."""
        defaults = {"boss": self._profile_name, "workspace": self._workspace}
        return Setup.load(self.host, **(defaults | options))

    def now(self) -> AbstractContextManager[World]:
        """The game's true state, held still. For tests and diagnosis, and not for policies."""
        return self.machine.now()

    def press(self, key: str, down: bool) -> None:
        """A person's key, which the game gets only while it is in front."""
        self.machine.send_key(key.upper(), down)

    def leave_game(self) -> None:
        """A person switches to another window. The next input call takes the focus back."""
        self.machine.game_in_front = False

    def listen(self) -> None:
        self._endpoint.listen()

    def drop_connections(self) -> None:
        """The game goes on, with its keys as they were, until `listen`."""
        self._endpoint.drop_connections()

    def close(self) -> None:
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _keep_time(self) -> None:
        with self.now():
            pass

    def _character(self, given: str | Character | profile.Character, boss: BossFile) -> Character:
        """A user's own character is the recorded one, with what their profile changes."""
        if isinstance(given, str):
            known: dict[str, Any] = dict(CHARACTERS)
            if given not in known:
                name, workspace = self._profile_name or "margit", find_workspace(self._workspace)
                known = profile.load_profile(name, workspace).characters | known
            if given not in known:
                raise RanniError(
                    f"There is no character {given!r}. Choose from {', '.join(known)}."
                )
            return self._character(known[given], boss)
        if isinstance(given, Character):
            return given
        base, dealt = CHARACTERS["recorded"], mean(given.damage_dealt_factor)
        if given.attack_damage:
            dealt *= mean(given.attack_damage) / max(
                damage(base.weapon.attack_rating, boss.defence), 1
            )
        taken = dict.fromkeys(base.armour_factor, mean(given.damage_taken_factor))
        return base._replace(
            hp=given.hp, stamina=given.stamina, armour_factor=taken, damage_dealt_factor=dealt
        )


def _check_options(port: int, clock: str, speed: float, start: str, faults: Faults) -> None:
    if not 0 < speed <= MAX_SPEED:
        raise RanniError(f"--speed must be above 0 and at most {MAX_SPEED}, not {speed:g}.")
    for name, value, choices in (
        ("clock", clock, ("real", "virtual")),
        ("start", start, ("fight", "grace")),
        ("player", faults.player, ("keyboard", "gamepad", "absent")),
        *(("field", name, FIELD_NAMES) for name in faults.moved_fields),
    ):
        if value not in choices:
            raise RanniError(f"There is no {name} {value!r}. Choose from {', '.join(choices)}.")
    if clock == "virtual" and port:
        raise RanniError("A stand-in on the virtual clock has no port. Leave the port out.")
