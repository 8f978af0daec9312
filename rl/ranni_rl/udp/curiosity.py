"""Frames as embeddings, and bonuses for what is new in them."""

from typing import Any

import gymnasium
import numpy as np

from ranni_models.sight.encoder import FrameEncoder
from ranni_models.sight.foresight import Foresight
from ranni_models.sight.lstm import cosine_error
from ranni_rl.udp.e3b import E3b
from ranni_rl.udp.settings import UdpSettings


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
        if self._model:
            self._model.require_encoder(self._encoder)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (self._encoder.width,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        frame, info = self.env.reset(seed=seed, options=options)
        self._e3b = E3b(self._encoder.width, self._settings.e3b_ridge)
        self._carry = self._expected = None
        embedding, _, _ = self._see(frame)  # No action earned the first sight.
        return embedding, info | {"frame": frame}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        frame, extrinsic, terminated, truncated, info = self.env.step(action)
        embedding, novelty, surprise = self._see(frame)
        terms = {
            "extrinsic": self._settings.extrinsic_weight * float(extrinsic),
            "e3b": self._settings.e3b_weight * novelty,
            "model": self._settings.foresight_weight * (surprise or 0.0),
        }
        more = {"e3b_bonus": novelty, "model_bonus": surprise, "terms": terms, "frame": frame}
        info = {"reward": extrinsic} | info | more
        return embedding, sum(terms.values()), terminated, truncated, info

    def _see(self, frame: np.ndarray) -> tuple[np.ndarray, float, float | None]:
        embedding, surprise = self._encoder(frame).copy(), None
        novelty = self._e3b.bonus(embedding)
        if self._expected is not None:
            surprise = float(cosine_error(np.asarray(self._expected), embedding))
        if self._model:  # It works out the next one while the key is held.
            self._carry, self._expected = self._model.advance(self._carry, embedding)
        return embedding, novelty, surprise
