"""The tasks, by name. Each is a subclass of `Run`, and is loaded only when it is asked for."""

from pkgutil import resolve_name
from typing import Any

from ranni_datasets.errors import RanniError

DEFAULT_TASK = "dodge"
TASKS = {
    "dodge": "ranni_rl.tasks.dodge.task:DodgeTask",
    "move": "ranni_rl.tasks.move:MoveTask",
    "fight": "ranni_rl.tasks.fight:FightTask",
    "spatial": "ranni_rl.tasks.spatial.task:SpatialTask",
    "spatial-dodge": "ranni_rl.tasks.spatial.dodge:SpatialDodgeTask",
    "duel": "ranni_rl.tasks.duel:DuelTask",
    "udp": "ranni_rl.tasks.udp.task:UdpTask",
}


def task_class(name: object) -> Any:
    if not isinstance(name, str) or name not in TASKS:
        raise RanniError(f"There is no task {name!r:.60}. Choose from {', '.join(TASKS)}.")
    return resolve_name(TASKS[name])
