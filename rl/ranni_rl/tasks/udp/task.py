"""The udp task: any game, learned from its pixels."""

from collections.abc import Iterator
from contextlib import contextmanager

from ranni_datasets.errors import RanniError
from ranni_models.artifacts.checkpoint import save_tree
from ranni_rl.ppo.async_learner import AsyncPpo
from ranni_rl.ppo.learner import TrainState
from ranni_rl.runs.files import CHECKPOINT, MOMENTS
from ranni_rl.runs.random_check import RandomCheck
from ranni_rl.runs.run import Connection, Dataset
from ranni_rl.tasks.udp.config import UdpConfig
from ranni_rl.tasks.udp.evaluate import TRAINING_SHARE, UdpAssessment, assess
from ranni_rl.tasks.udp.game import TRAINING, UdpGame, open_game
from ranni_rl.tasks.udp.run import UdpRun


class _UdpPpo(AsyncPpo):
    def __init__(self, game: UdpGame, run: UdpRun) -> None:
        super().__init__(game, run.network, run.config)
        self._game, self._run = game, run

    def iterate(self, state: TrainState) -> tuple[TrainState, dict[str, float]]:
        """The observations' normalisation is saved whenever the params that depend on it are."""
        state, metrics = super().iterate(state)
        done = int(state.iteration[0])
        if done % self._run.config.save_freq == 0 or done == self.config.iterations:
            save_tree(self._game.stats, self._run.folder / MOMENTS)
        return state, metrics


class UdpTask(UdpRun):
    @classmethod
    def connect(
        cls, config: UdpConfig, dataset: Dataset, connection: Connection
    ) -> tuple[Dataset, Connection]:
        """It reads no dataset, but may fill one."""
        if not isinstance(dataset, str):
            return dataset, connection
        if connection.record not in (None, dataset):
            raise RanniError("In the udp task, --dataset is --record. Give only one of them.")
        return None, connection._replace(record=dataset)

    @contextmanager
    def open_learner(self, connection: Connection) -> Iterator[AsyncPpo]:
        with open_game(self.self_contained_config(), connection, TRAINING, self.folder) as game:
            if all((self.folder / name).exists() for name in (CHECKPOINT, MOMENTS)):
                game.stats = self.load_own(game.stats, MOMENTS)
            yield _UdpPpo(game, self)

    def describe(self, metrics: dict[str, float]) -> str:
        terms = (f"{x} {metrics[f'{x}_per_1000']:.1f}" for x in ("extrinsic", "e3b", "model"))
        return f"per 1,000 steps: {', '.join(terms)}"

    def assess(self, seed: int) -> UdpAssessment:
        return assess(self, seed)

    def check_against_random(self) -> RandomCheck | None:
        """Training starts from random play, so its first rollouts stand in for that."""
        rewards = self.rates("reward")
        count = round(TRAINING_SHARE * len(rewards))
        if count < 2 or len(rewards) < self.config.iterations:
            return None
        measure = "reward per 1,000 steps, in the last and the first fifth of training"
        return RandomCheck.of(measure, rewards[-count:], rewards[:count])
