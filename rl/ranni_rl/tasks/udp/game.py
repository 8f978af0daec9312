"""A game over UDP as PPO's live environment, which also records what is played."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from ranni_datasets.catalog import check_name
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision
from ranni_datasets.schema import SIMULATED
from ranni_datasets.writer import writable_name
from ranni_ingest.journal import Header, Journal
from ranni_ingest.siphon.recovery import recover, store_journal
from ranni_ingest.udp import rooms
from ranni_ingest.udp.environment import UdpEnv
from ranni_ingest.udp.protocol import DEFAULT_HOST
from ranni_ingest.udp.recording import EpisodeRecorder, bindings_of
from ranni_ingest.udp.settings import UNDERTALE_KEYS
from ranni_models.embeddings.encoder import FrameEncoder
from ranni_models.nn.observation import Observation
from ranni_rl.ppo.environment import TimeStep
from ranni_rl.runs.run import Connection
from ranni_rl.tasks.udp.config import UdpConfig
from ranni_rl.tasks.udp.curiosity import Curious
from ranni_rl.tasks.udp.observations import RunningStats
from ranni_rl.tasks.udp.pause import Pause, pausing

RANDOM, TRAINING, TRAINED = "random", "training", "trained"  # who plays
TERMS = ("reward", "e3b_bonus", "model_bonus")  # unweighted, as `steps` names them


class UdpGame:
    can_wait = True

    def __init__(
        self,
        env: Curious,
        config: UdpConfig,
        connection: Connection,
        policy: str,
        bundled: rooms.Rooms | None,
        pause: Pause,
    ) -> None:
        self._env, self._config, self._connection = env, config, connection
        self._policy, self._bundled, self._pause = policy, bundled, pause
        self.stats = RunningStats.zeros(gymnasium.spaces.flatdim(env.observation_space))
        self.example_observation = self.stats.observation(self.stats.mean, None)
        self.event_names = ["extrinsic", "e3b", "model", "missing"] + ["new_rooms"] * bool(bundled)
        self.revision: Revision | None = None  # the last that was recorded into
        self.last_info: dict[str, Any] = {}
        self._recorder: EpisodeRecorder | None = None
        # PPO plays on a thread of its own, which may still be under way when the game is closed.
        self._lock, self._closed = threading.RLock(), threading.Event()

    def reset(self) -> Observation:
        with self._while_open():
            self.release()
            self._pause.wait(self._closed)
            embedding, info = self._env.reset()
            if self._connection.record:
                journal = Journal.create(self._header(), self._connection.workspace)
                shape, crf = info["frame"].shape, self._config.udp_video_crf
                self._recorder = EpisodeRecorder(journal, shape, crf)
            return self._observe(embedding, info, None)

    def step(
        self, action: np.ndarray, logits: np.ndarray, progress: float
    ) -> tuple[Observation, TimeStep]:
        """A pause ends the episode, since no action causes what happens during it."""
        with self._while_open():
            if self._recorder:  # only now, so that it is encoded while the key is held
                self._recorder.see(self.last_info["frame"])
            rooms_before = self._rooms_visited()
            embedding, reward, _, truncated, info = self._env.step(int(action))
            events = info["terms"] | {"missing": info["reward"] is None}
            if self._bundled:
                events["new_rooms"] = self._rooms_visited() - rooms_before
            if self._recorder:
                weights = np.exp(logits.astype(float) - logits.max())
                numbers = {name: info[name] for name in TERMS}
                prob = weights[action] / weights.sum()
                self._recorder.add(int(action), info["acknowledged"], action_prob=prob, **numbers)
            timestep = TimeStep(reward, False, truncated or self._pause.is_on, events)
            return self._observe(embedding, info, int(action)), timestep

    def release(self) -> None:
        """The server lets go of keys by itself, so only the recording needs finishing."""
        with self._lock:
            recorder, self._recorder = self._recorder, None
            if recorder:
                recorder.see(self.last_info["frame"])
                stored = store_journal(recorder.finish(), self._connection.workspace)
                self.revision = stored or self.revision

    def close(self) -> None:
        self._closed.set()
        self.release()

    @contextmanager
    def _while_open(self) -> Iterator[None]:
        with self._lock:
            if self._closed.is_set():
                raise InterruptedError
            yield

    def _observe(self, embedding: np.ndarray, info: dict, action: int | None) -> Observation:
        self.last_info = info
        if self._policy == TRAINING:
            self.stats = self.stats.including(embedding)
        return self.stats.observation(embedding, action)

    def _rooms_visited(self) -> int:
        return len(self._bundled.visited) if self._bundled else 0

    def _header(self) -> Header:
        return Header(
            protocol="udp",
            dataset=str(self._connection.record),
            host=self._connection.host or DEFAULT_HOST,
            source=SIMULATED if self._bundled else "udp",
            boss=rooms.NAME if self._bundled else self._config.udp_game,
            policy="random" if self._policy == RANDOM else "udp",
            step_hz=self._config.udp_step_hz or 0,  # The episode's is measured.
            bindings=bindings_of(self._config.udp_keys),
        )


@contextmanager
def open_game(
    config: UdpConfig, connection: Connection, policy: str, run_folder: Path | None = None
) -> Iterator[UdpGame]:
    """`connection.setup` may be a function that gives frames, in place of `udp_frames`."""
    _prepare(config, connection)
    encoder = FrameEncoder(config.encoder, config.image_size)
    with ExitStack() as stack:
        host, frames = connection.host or DEFAULT_HOST, connection.setup or config.udp_frames
        if bundled := rooms.Rooms() if config.udp_demo else None:
            host, frames = stack.enter_context(rooms.serve_rooms(bundled)), bundled.frame
        env = UdpEnv(
            host,
            frames,
            reward_port=config.udp_reward_port,
            keys=config.udp_keys,
            episode_steps=config.episode_steps,
            step_hz=config.udp_step_hz,
            timeout_s=config.udp_timeout_s,
        )
        stack.callback(env.close)
        curious = Curious(env, config, encoder)
        pause = stack.enter_context(pausing(run_folder, config.udp_pause_key))
        game = UdpGame(curious, config, connection, policy, bundled, pause)
        stack.callback(game.close)
        yield game


def _prepare(config: UdpConfig, connection: Connection) -> None:
    if connection.setup is not None and not callable(connection.setup):
        raise RanniError("Siphon's options are for Elden Ring. Leave them out of the udp task.")
    elsewhere = connection.host or connection.setup or config.udp_reward_port
    if config.udp_demo and (elsewhere or config.udp_keys != UNDERTALE_KEYS):
        raise RanniError(
            "udp_demo starts its own game. Leave out --host, udp_reward_port and udp_keys."
        )
    if connection.record:
        writable_name(connection.record)
        check_name(config.udp_game, "game")
        recover(connection.workspace, strict=False)
