"""Frames as embeddings, and bonuses for what is new in them."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium
import numpy as np

from ranni_models.embeddings.encoder import FrameEncoder
from ranni_models.embeddings.foresight import Foresight
from ranni_models.embeddings.lstm import cosine_error
from ranni_rl.tasks.udp.config import UdpSettings
from ranni_rl.tasks.udp.e3b import E3b


class Curious(gymnasium.Wrapper[np.ndarray, Any, np.ndarray, Any]):
    """Wraps any environment of RGB frames. The reward is the weighted sum of three terms.

    `info` has them unweighted, as `reward`, `e3b_bonus` and `model_bonus`, with None for one that
    is missing. It also has them weighted, under `terms`, and the `frame`.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        settings: UdpSettings | None = None,
        encoder: FrameEncoder | None = None,
    ) -> None:
        super().__init__(env)
        self._settings = settings = settings or UdpSettings()
        self._encoder = encoder or FrameEncoder(settings.encoder, settings.image_size)
        self._model = Foresight.load(settings.foresight_model) if settings.foresight_model else None
        blank = self._encoder(np.zeros((1, 1, 3), np.uint8))  # Compile before the game starts.
        if self._model:
            self._model.require_encoder(self._encoder)
            self._model.advance(None, blank)
        self._worker = ThreadPoolExecutor(1)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (self._encoder.width,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        frame, info = self.env.reset(seed=seed, options=options)
        self._e3b, self._carry = E3b(self._encoder.width, self._settings.e3b_ridge), None
        self._embedding = self._encoder(frame)
        return self._embedding.copy(), info | {"frame": frame}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        pending = self._worker.submit(self._remember_and_predict)  # while the key is held
        frame, extrinsic, terminated, truncated, info = self.env.step(action)
        expected, self._embedding = pending.result(), self._encoder(frame)
        novelty = self._e3b.bonus(self._embedding)
        surprise = None if expected is None else float(cosine_error(expected, self._embedding))
        terms = {
            "extrinsic": self._settings.extrinsic_weight * float(extrinsic),
            "e3b": self._settings.e3b_weight * novelty,
            "model": self._settings.foresight_weight * surprise if surprise else 0.0,
        }
        more = {"e3b_bonus": novelty, "model_bonus": surprise, "terms": terms, "frame": frame}
        info = {"reward": extrinsic} | info | more
        return self._embedding.copy(), sum(terms.values()), terminated, truncated, info

    def _remember_and_predict(self) -> np.ndarray | None:
        """Add the last embedding to E3B, and predict the next if there is a model."""
        self._e3b.remember(self._embedding)
        if self._model is None:
            return None
        self._carry, expected = self._model.advance(self._carry, self._embedding)
        return expected
