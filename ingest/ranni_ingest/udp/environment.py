"""Any game behind the UDP protocol, as a Gymnasium environment of frames."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from ranni_datasets.errors import RanniError
from ranni_ingest.clock import Ticker
from ranni_ingest.udp.client import TIMEOUT_S, UdpClient
from ranni_ingest.udp.frames import Frames, Grab
from ranni_ingest.udp.protocol import DEFAULT_HOST
from ranni_ingest.udp.settings import UNDERTALE_KEYS, Press


class UdpEnv(gymnasium.Env[np.ndarray, Any]):
    """The protocol has no endings, so episodes are only ever truncated.

    Gymnasium's reward must be a number, so a missing one is 0 there, and None in `info["reward"]`.
    `keys` mirrors the server's table. Without `step_hz`, the server's holds set the pace.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 14}
    render_mode = "rgb_array"

    def __init__(
        self,
        host: str = DEFAULT_HOST,
        frames: str | Grab = "screen",
        *,
        reward_port: int | None = None,
        keys: Sequence[Press] = UNDERTALE_KEYS,
        episode_steps: int = 1000,
        step_hz: float | None = None,
        timeout_s: float = TIMEOUT_S,
    ) -> None:
        self._client, self._frames = UdpClient(host, reward_port, timeout_s), Frames(frames)
        self._keys, self._episode_steps, self._step_hz = keys, episode_steps, step_hz
        self.action_space = gymnasium.spaces.Discrete(len(keys))
        self.observation_space = gymnasium.spaces.Box(0, 255, self._frames.shape, np.uint8)
        self._steps: int | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._client.reset()
        self._steps = 0
        self._ticker = Ticker(1 / self._step_hz) if self._step_hz else None
        if self._ticker:
            self._ticker.wait()
        return self._frames(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        if self._steps is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        if not self.action_space.contains(action):
            raise RanniError(f"An action is an integer below {len(self._keys)}, not {action!r}.")
        acknowledged = self._client.act(int(action), self._keys[action].hold_ms / 1000)
        if self._ticker:
            self._ticker.wait()
        reward = self._client.reward()
        self._steps += 1
        info = {"reward": reward, "acknowledged": acknowledged}
        return self._frames(), reward or 0.0, False, self._steps >= self._episode_steps, info

    def render(self) -> Any:
        return self._frames()

    def close(self) -> None:
        self._client.close()
        self._frames.close()
