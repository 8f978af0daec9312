"""What the runs of one sweep share: their twin, and their compiled learner."""

from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple

from ranni_datasets.util.files import sha256_of
from ranni_rl.ppo.learner import Ppo
from ranni_rl.ppo.tunable import TunablePpo
from ranni_rl.runs.files import TWIN
from ranni_rl.runs.run import Connection, Run


class _Sweep(NamedTuple):
    varied: Collection[str]
    kept: dict[Hashable, Any]


_SWEEP: ContextVar[_Sweep | None] = ContextVar("sweep", default=None)


@contextmanager
def reusing(varied: Collection[str] = ()) -> Iterator[None]:
    """For a series of runs that differ in their seeds, and in these keys."""
    with _SWEEP.set(_Sweep(varied, {})):
        yield


def reused[Value](key: Hashable, make: Callable[[], Value]) -> Value:
    """`make()`, or inside `reusing`, what it gave for the same key before."""
    if (sweep := _SWEEP.get()) is None:
        return make()
    if key not in sweep.kept:
        sweep.kept[key] = make()
    return sweep.kept[key]


def open_learner(run: Run, connection: Connection) -> AbstractContextManager[Ppo]:
    sweep, tunable = _SWEEP.get(), run.config.tunable_keys
    if sweep is None or not tunable:
        return run.open_learner(connection)
    keys = [key for key in tunable if key in sweep.varied]

    def compiled() -> Ppo:
        with run.open_learner(connection) as learner:
            return TunablePpo(learner, keys) if keys else learner

    fixed = run.card.model_dump_json(exclude={"config": {"seed", *keys}})
    twin = tuple(map(sha256_of, sorted((run.folder / TWIN).glob("*.*"))))
    learner = reused((fixed, twin, *keys), compiled)
    learner.config = run.config
    return nullcontext(learner)
