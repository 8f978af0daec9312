"""Which side of a split an episode is on. Its id alone decides, so it never changes side."""

import hashlib

FOLDS = 5


def fold_of(episode_id: str) -> int:
    return int.from_bytes(hashlib.sha256(f"fold:{episode_id}".encode()).digest()[:8]) % FOLDS
