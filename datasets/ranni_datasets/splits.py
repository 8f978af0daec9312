"""Which side of a split an episode is on. Its id alone decides, so it never changes side."""

import hashlib

FOLDS = 5
VALIDATION_ONE_IN = 10


def fold_of(episode_id: str) -> int:
    return _draw("fold", episode_id) % FOLDS


def is_validation(episode_id: str) -> bool:
    """Among the episodes outside the test fold, whether this one chooses the model."""
    return _draw("validation", episode_id) % VALIDATION_ONE_IN == 0


def _draw(purpose: str, episode_id: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{purpose}:{episode_id}".encode()).digest()[:8])
