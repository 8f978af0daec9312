"""Which side of a split an episode is on. Its id alone decides, so it never changes side."""

import hashlib
from collections.abc import Collection

FOLDS = 5
VALIDATION_ONE_IN = 10


def fold_of(episode_id: str) -> int:
    return _draw("fold", episode_id) % FOLDS


def validation_ids(episode_ids: Collection[str]) -> list[str]:
    """The tenth that chooses a model's weights. A small set may have none, and gives its last."""
    held = [id for id in episode_ids if _draw("validation", id) % VALIDATION_ONE_IN == 0]
    return held if 0 < len(held) < len(episode_ids) else [max(episode_ids)]


def _draw(purpose: str, episode_id: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{purpose}:{episode_id}".encode()).digest()[:8])
