"""A network's input: named groups of features and tokens."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from ranni_datasets.errors import RanniError


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Observation:
    """`observation[name]` is a group: features as [..., size], or one integer token as [...].

    The groups are packed in two arrays, because rollouts and minibatches copy every array apart.
    """

    features: Any
    tokens: Any
    feature_sizes: tuple[tuple[str, int], ...] = field(metadata={"static": True})
    token_names: tuple[str, ...] = field(metadata={"static": True})

    @classmethod
    def of(cls, **groups: Any) -> Self:
        """Integer groups are tokens, which a network embeds. At least one group holds features."""
        xp: Any = jnp if any(isinstance(x, jax.Array) for x in groups.values()) else np
        tokens = {name: x for name, x in groups.items() if np.issubdtype(x.dtype, np.integer)}
        features = {name: x for name, x in groups.items() if name not in tokens}
        packed = xp.concatenate(list(features.values()), axis=-1, dtype=np.float32)
        no_tokens = xp.zeros((*packed.shape[:-1], 0), np.int32)
        return cls(
            packed,
            xp.stack(list(tokens.values()), axis=-1) if tokens else no_tokens,
            tuple((name, x.shape[-1]) for name, x in features.items()),
            tuple(tokens),
        )

    @property
    def groups(self) -> Mapping[str, Any]:
        ends = accumulate(size for _, size in self.feature_sizes)
        return {
            name: self.features[..., end - size : end]
            for (name, size), end in zip(self.feature_sizes, ends, strict=True)
        } | {name: self.tokens[..., index] for index, name in enumerate(self.token_names)}

    def __getitem__(self, name: str) -> Any:
        if name not in (groups := self.groups):
            raise RanniError(f"{name!r} is not observed. The groups are {', '.join(groups)}.")
        return groups[name]

    def select(self, names: Iterable[str]) -> Self:
        groups = self.groups
        return self.of(**{name: groups[name] for name in names})

    def with_groups(self, **groups: Any) -> Self:
        """Groups of the same name are replaced, and new ones go last."""
        return self.of(**{**self.groups, **groups})
