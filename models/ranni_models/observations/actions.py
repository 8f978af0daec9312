"""The keys that a policy can press, and which of them each task lets it choose."""

from typing import Any, NamedTuple

import numpy as np

# Each is an action of the game's profile. Every policy gives a probability for each.
KEYS = ("move_forward", "move_back", "move_left", "move_right", "dodge", "attack", "use_item")
FORWARD, BACK, LEFT, RIGHT, DODGE, ATTACK, USE_ITEM = range(7)


class ActionSet(NamedTuple):
    """The keys that are chosen, in the order of a network's outputs. Forward is otherwise held."""

    chosen: tuple[str, ...]

    @property
    def used(self) -> list[str]:
        return [key for key in KEYS if key in (KEYS[FORWARD], *self.chosen)]

    @property
    def mask(self) -> np.ndarray:
        return np.isin(KEYS, self.chosen)

    def to_keys(self, action: Any) -> Any:
        """From booleans or probabilities as [..., chosen] to [..., KEYS], in NumPy or JAX."""
        index = np.array([self.chosen.index(key) if key in self.chosen else 0 for key in KEYS])
        return action[..., index] * self.mask + (np.isin(KEYS, self.used) & ~self.mask)

    def from_keys(self, keys: Any) -> Any:
        return keys[..., np.array([KEYS.index(key) for key in self.chosen])]


DODGE_ACTIONS = ActionSet(("dodge",))
MOVE_ACTIONS = ActionSet(("move_forward", "move_back", "move_left", "move_right", "dodge"))
FORMAT_1_FIGHT_ACTIONS = ActionSet((*MOVE_ACTIONS.chosen, "attack"))  # of runs that record none
FIGHT_ACTIONS = FORMAT_1_FIGHT_ACTIONS
SPATIAL_ACTIONS = ActionSet((*FIGHT_ACTIONS.chosen, "use_item"))
