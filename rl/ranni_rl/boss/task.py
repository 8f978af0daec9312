from contextlib import contextmanager

from ranni_rl.dodge import DodgeEnvironment
from ranni_rl.ppo import Ppo
from ranni_rl.run_models import load_shapers


@contextmanager
def open_ppo(run, connection):
    yield Ppo(DodgeEnvironment(run.twin, run.card.config), run.card.config, load_shapers(run))


def describe(metrics):
    return ""
