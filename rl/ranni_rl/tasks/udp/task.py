"""The udp task, as `rl train` and `rl eval` see it."""

from collections.abc import Iterator
from contextlib import contextmanager

from ranni_models.artifacts.checkpoint import save_tree
from ranni_rl.ppo.async_learner import AsyncPpo
from ranni_rl.ppo.learner import TrainState
from ranni_rl.runs.registry import Connection
from ranni_rl.runs.run import CHECKPOINT, Run
from ranni_rl.tasks.udp.assessment import assess as assess
from ranni_rl.tasks.udp.assessment import check_against_random as check_against_random
from ranni_rl.tasks.udp.game import TRAINING, UdpGame, open_game
from ranni_rl.tasks.udp.run_files import MOMENTS, self_contained


class _UdpPpo(AsyncPpo):
    def __init__(self, game: UdpGame, run: Run) -> None:
        super().__init__(game, run.card.config)
        self._udp_game, self._run = game, run

    def iterate(self, learner: TrainState) -> tuple[TrainState, dict[str, float]]:
        """The scaling of observations is saved whenever the weights that depend on it are."""
        learner, metrics = super().iterate(learner)
        done = int(learner.iteration[0])
        if done % self._run.card.config.save_freq == 0 or done == self.config.iterations:
            save_tree(self._udp_game.moments, self._run.folder / MOMENTS)
        return learner, metrics


@contextmanager
def open_ppo(run: Run, connection: Connection) -> Iterator[AsyncPpo]:
    with open_game(self_contained(run), connection, TRAINING, run.folder) as game:
        if all((run.folder / name).exists() for name in (CHECKPOINT, MOMENTS)):
            game.moments = run.load_own(game.moments, MOMENTS)
        yield _UdpPpo(game, run)


def describe(metrics: dict[str, float]) -> str:
    terms = (f"{name} {metrics[f'{name}_per_1000']:.1f}" for name in ("extrinsic", "e3b", "model"))
    return f"per 1,000 steps: {', '.join(terms)}"
