"""`ingest doctor`: is the game ready to be recorded and played?"""

import statistics
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import USUAL_STEP_HZ
from ranni_ingest.senses.checks import CHECKED_ATTRIBUTES
from ranni_ingest.siphon.boss import await_first_move, confirms_boss, find_target
from ranni_ingest.siphon.game import Game, Rules
from ranni_ingest.siphon.link import SLOW_DEADLINE_S, OldServerError
from ranni_ingest.siphon.resets import missing_keys
from ranni_ingest.siphon.sampler import ALL_READS, EVERY_STEP
from ranni_ingest.siphon.sense_trial import try_senses
from ranni_ingest.siphon.settings import Setup
from ranni_ingest.siphon.steering import ResetFailedError

TIMED_READS = 42
LONGEST_MOVE_S = 15  # Margit's takes under 6
MAX_SPEED = 5  # In a faster game, a late read takes a good part of a run or a roll.


class Finding(NamedTuple):
    check: str
    ok: bool
    found: str
    cure: str = ""
    required: bool = True  # Play goes on without the others, and stores their values as null.


def doctor(setup: Setup | None = None) -> list[Finding]:
    """Stand in the arena first: the hero runs, rolls, strikes a few blows and drinks a flask."""
    setup, findings = setup or Setup.load(), list[Finding]()
    try:
        with closing(Game(setup, Rules(), ("move_forward", "move_back", "dodge"))) as game:
            server = "the stand-in" if game.simulated else "Siphon"
            findings.append(Finding("connection", True, f"{server} at {setup.host}"))
            with game.slowed_to(MAX_SPEED):
                for finding in _examine(game):
                    findings.append(finding)
    except OldServerError as error:
        findings.append(Finding("server build", False, "v1.2.0 or older", str(error)))
    except ResetFailedError as error:
        findings.append(Finding("fight", False, str(error), "Enter the arena, and run this again."))
    except RanniError as error:
        findings.append(Finding("connection", False, "stopped", str(error)))
    return findings


def _examine(game: Game) -> Iterator[Finding]:
    yield _reset_keys(game.setup)
    yield (hero := _attributes(game, "Hero"))
    if start := game.setup.start:  # Reading a target before there is one would hang the server.
        started = start.holds(game.link.read_all(start.attributes))
    else:
        started = await_first_move(game.link, LONGEST_MOVE_S, game.speed, SLOW_DEADLINE_S)
    if not started:
        place = f"{game.setup.boss}'s arena" + (f" ({start.text})" if start else "")
        cure = f"Enter {place}, lock on, and run this again. --boss names another boss."
        yield Finding("fight", False, "not started", cure)
        return
    yield (target := _attributes(game, "Npc"))
    if hero.ok and target.ok:
        yield _boss(game)
        yield from _timing(game)
        keys_work = True
        for finding in _keys(game):
            keys_work &= finding.ok
            yield finding
        if keys_work:
            yield from _senses(game)


def _boss(game: Game) -> Finding:
    setup = game.setup
    npc_id = find_target(game.link, setup.profile.npc_id, game.speed).get("NpcId")
    try:
        confirmed = confirms_boss(npc_id, setup)
    except RanniError as error:
        return Finding("boss", False, f"NpcId {npc_id} is not {setup.boss}", str(error))
    advice = f"; add npc_id: {npc_id} to profiles/{setup.boss}.yaml if this is {setup.boss}"
    return Finding("boss", True, f"NpcId {npc_id}" + (f" is {setup.boss}" if confirmed else advice))


def _attributes(game: Game, prefix: str) -> Finding:
    names = [name for name in ALL_READS if name.startswith(prefix)]
    values = game.link.read_all(filter(game.link.defines, names), SLOW_DEADLINE_S)
    check = f"{prefix}* attributes"
    if undefined := [name for name in names if not game.link.defines(name)]:
        cure = "Add them to the Siphon TOML, or leave out --siphon, and restart the server."
        return Finding(check, False, f"not defined: {', '.join(undefined)}", cure)
    if failed := [name for name in names if name not in values]:
        cure = (
            "Load a character and lock on to the boss. Restart Siphon if it was first given "
            "another TOML, as it keeps that table. After a game patch, the offsets need mending."
        )
        return Finding(check, False, f"unreadable: {', '.join(failed)}", cure)
    hp, full = values[f"{prefix}Hp"], values[f"{prefix}MaxHp"]
    sane = 0 <= hp <= full
    cure = "" if sane else "The offsets are for another version of the game."
    return Finding(check, sane, f"{len(names)} read; HP {hp:g} of {full:g}", cure)


def _timing(game: Game) -> Iterator[Finding]:
    times_s = []
    for index in range(TIMED_READS):
        started_s = game.link.clock.now_s()
        game.link.read(EVERY_STEP[index % len(EVERY_STEP)])
        times_s.append(game.link.clock.now_s() - started_s)
    steady = max(times_s) < 0.5 / USUAL_STEP_HZ
    found = f"median {1000 * statistics.median(times_s):.1f} ms, worst {1000 * max(times_s):.1f}"
    cure = "Use a cable or the game's own machine, and close other Siphon clients."
    yield Finding("read latency", steady, found, "" if steady else cure)
    reachable_hz = 1 / (statistics.mean(times_s) * (len(EVERY_STEP) + 2))
    enough = reachable_hz >= USUAL_STEP_HZ
    found = f"up to {reachable_hz:.0f} steps a second; {USUAL_STEP_HZ:g} are needed"
    yield Finding("step rate", enough, found, "" if enough else cure)


def _keys(game: Game) -> Iterator[Finding]:
    locked = game.resets.locked_on()
    cure = "Install the Interception driver, and bind the keys in the game as --keybinds has them."
    moved = locked is not None and game.resets.steering.keys_work()
    yield Finding(
        "movement keys", moved, "the hero moves" if moved else "no movement", cure * (not moved)
    )
    if moved:
        press = "Face the boss and lock on."
        yield Finding("lock-on", bool(locked), "on" if locked else "off", press * (not locked))
    rolled = any(_rolls(game) for _ in range(4))
    yield Finding(
        "dodge key", rolled, "the hero rolls" if rolled else "no roll", cure * (not rolled)
    )
    if locked and "lock_on" not in missing_keys(game.setup):
        yield _regains_lock_on(game)


def _senses(game: Game) -> Iterator[Finding]:
    cure = (
        "Play goes on, and this is stored as null unless an episode proves it. If Siphon was first "
        "given another TOML, restart it. After a game patch, the offset of {} may need mending."
    )
    trial = try_senses(game)
    if trial.frozen:
        patched = "If the fight was on, the offsets are for another version of the game."
        yield Finding("values change", False, f"never changed: {', '.join(trial.frozen)}", patched)
    else:
        yield Finding("values change", True, "animations and positions do")
    for check, sensed in trial.sensed.items():
        if not game.link.defines(attribute := CHECKED_ATTRIBUTES[check]):
            yield Finding(check, True, f"left out: the Siphon TOML has no {attribute}", "", False)
        else:
            proved = bool(sensed.columns)
            advice = "" if proved else cure.format(attribute)
            yield Finding(check, proved, sensed.evidence, advice, False)


def _reset_keys(setup: Setup) -> Finding:
    if missing := missing_keys(setup):
        cure = "Bind each to a key that Siphon can send, in the game and in the --keybinds file."
        return Finding("reset keys", False, f"no key for {', '.join(missing)}", cure)
    return Finding("reset keys", True, "all are bound")


def _regains_lock_on(game: Game) -> Finding:
    """Letting go of the boss and finding it again proves the key and the mouse."""
    check, key = "lock-on key and mouse", game.keyboard.key("lock_on")
    if full_hp := game.link.read("HeroMaxHp"):
        game.link.write("HeroHp", full_hp)
    game.resets.tap_lock_on()
    if game.resets.locked_on():
        return Finding(check, False, "lock-on stayed on", f"Bind lock-on to {key} in the game.")
    game.resets.steering.face(game.resets.to_boss, in_arena=True)
    game.resets.tap_lock_on()
    game.resets.lock_on()
    return Finding(check, True, "lock-on was dropped and regained")


def _rolls(game: Game) -> bool:
    game.keyboard.hold(["move_back", "dodge"])
    game.link.clock.sleep(game.period_s)
    game.keyboard.hold(["move_back"])
    seen = set()
    for _ in range(8):
        game.link.clock.sleep(game.period_s)
        seen.add(game.link.read("HeroAnimId") or 0)
        game.resets.steering.keep_inside()
    game.keyboard.hold(())
    return any(map(game.setup.profile.hero.is_rolling, seen))
