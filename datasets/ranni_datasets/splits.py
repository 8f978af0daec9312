"""Test folds and the validation split. Both hash the episode's id, so they never change."""

import hashlib
from collections.abc import Collection
from itertools import count

FOLDS = 5
VALIDATION_ONE_IN = 10


def fold_of(episode_id: str) -> int:
    return _draw("fold", episode_id) % FOLDS


def validation_ids(episode_ids: Collection[str]) -> list[str]:
    """The 10% validation split. If that is empty or everything, the episode with the last id."""
    held = [id for id in episode_ids if _validates(id)]
    return held if 0 < len(held) < len(episode_ids) else [max(episode_ids)]


def same_side(first_id: str, second_id: str) -> bool:
    """Whether both episodes have the same fold, and both or neither are for validation."""
    return (fold_of(first_id), _validates(first_id)) == (fold_of(second_id), _validates(second_id))


def id_beside(original_id: str, own_id: str) -> str:
    """An id for a piece of an episode that puts it in the same splits as the original."""
    if same_side(own_id, original_id):
        return own_id
    ids = (f"{_draw(f'piece {attempt}', own_id):016x}" for attempt in count())
    return next(id for id in ids if same_side(id, original_id))


def _validates(episode_id: str) -> bool:
    return _draw("validation", episode_id) % VALIDATION_ONE_IN == 0


def _draw(purpose: str, episode_id: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{purpose}:{episode_id}".encode()).digest()[:8])
