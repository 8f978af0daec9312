"""What the game itself shows of the boss: which one it is, and whether its fight has begun."""

from collections import Counter

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import boss_with_npc_id
from ranni_ingest.siphon.link import SLOW_DEADLINE_S, Link
from ranni_ingest.siphon.settings import Setup

POLL_S = 0.1  # Like the other times here, it is game time.
VOTES = 7
LOCK_ON_PATIENCE_S = 10
FIRST_TARGET_DEADLINE_S = 3600  # The server answers no read of a target until there has been one.


def find_target(link: Link, expected_id: float | None, speed: float) -> dict[str, float]:
    """The target's id and full HP. A read can be of another character, so several vote.

    The expected one is taken as soon as it shows, and is waited for: a player may lock on late.
    """
    names = [name for name in ("NpcId", "NpcMaxHp") if link.defines(name)]
    waits = expected_id is not None and "NpcId" in names
    votes = Counter[tuple]()
    for _ in range(round(LOCK_ON_PATIENCE_S / POLL_S) if waits else VOTES):
        target, again = (link.read_all(names, SLOW_DEADLINE_S) for _ in range(2))
        if target and target == again:
            if waits and target.get("NpcId") == expected_id:
                return target
            votes[tuple(target.items())] += 1
        link.clock.sleep(POLL_S / speed)
    return dict(max(votes, key=votes.__getitem__, default=()))


def confirms_boss(npc_id: float | None, setup: Setup) -> bool:
    """Whether this is the id of the setup's boss. Where it is known not to be, that is an error."""
    if npc_id is None or setup.profile.npc_id is None:
        return False
    if npc_id != setup.profile.npc_id:
        other = boss_with_npc_id(npc_id, setup.workspace) or "another boss or enemy"
        raise RanniError(
            f"The game's target is {other} (NpcId {npc_id}), not {setup.boss} "
            f"({setup.profile.npc_id}). Lock on to {setup.boss}, or name the boss with --boss. "
            "Live training needs the --dataset or --init of that boss."
        )
    return True


def await_first_move(
    link: Link, patience_s: float, speed: float, deadline_s: float = FIRST_TARGET_DEADLINE_S
) -> bool:
    """Whether the target starts a new move in that time, with both sides alive.

    This finds the start of a fight with no known gate: behind its fog, a boss holds one pose.
    """
    names = [name for name in ("HeroHp", "NpcId", "NpcHp", "NpcAnimId") if link.defines(name)]
    link.read("NpcAnimId", deadline_s)
    ends_s, pose, before = link.clock.now_s() + patience_s / speed, None, None
    while link.clock.now_s() < ends_s:
        read = link.read_all(names)
        alive = len(read) == len(names) and all(read.get(x, 1) > 0 for x in ("HeroHp", "NpcHp"))
        now = (read.get("NpcId"), read.get("NpcAnimId")) if alive else None
        if now is None:
            pose = None
        elif now == before:  # One read alone may be a bad one.
            if pose and pose[0] == now[0] and pose != now:
                return True
            pose = now
        before = now
        link.clock.sleep(POLL_S / speed)
    return False
