"""Our world model's training time beside upstream's recipe, on the same episodes in one run."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import polars as pl

from ranni_datasets.console import print_table, tracked
from ranni_datasets.revision import Revision
from ranni_ingest import import_files
from ranni_models import evaluate_world, train_world
from ranni_models.runtime import prepare_jax
from ranni_models.world.scores import average_precision

EPOCHS, BATCH = 100, 256


class UpstreamModel(nn.Module):
    animations: int

    @nn.compact
    def __call__(self, rows: dict[str, Any]) -> Any:
        parts = [nn.Embed(self.animations, 32)(rows["anim"]), nn.Embed(2, 8)(rows["dodge"])]
        hidden = jnp.concatenate([*parts, rows["elapsed"][:, None], rows["distance"][:, None]], 1)
        for _ in range(2):
            hidden = nn.relu(nn.Dense(128)(hidden))
        return nn.Dense(self.animations)(hidden), nn.Dense(4)(hidden)


def train_upstream(revision: Revision) -> float:
    """Its recipe, with its split by row and its label from the next row. Returns its precision."""
    now = revision.polars().select(
        "episode_id",
        anim=pl.col("boss_anim_id").rank("dense").cast(pl.Int32) - 1,
        elapsed=pl.col("boss_anim_step") / 120,
        distance=(pl.col("dist_to_boss") / 10).clip(0, 1),
        dodge=pl.col("dodge").cast(pl.Int32),
        hit=pl.col("damage_taken") > 0,
    )
    following = (
        pl.col("anim", "elapsed", "distance", "hit")
        .shift(-1)
        .over("episode_id")
        .name.prefix("next_")
    )
    table = (
        now.with_columns(following)
        .drop_nulls()
        .drop("episode_id")
        .collect()
        .sample(fraction=1, shuffle=True, seed=0)
    )
    test, train = (
        {x.name: x.to_numpy() for x in part}
        for part in (table[: len(table) // 10], table[len(table) // 10 :])
    )
    model, optimiser = UpstreamModel(table["anim"].n_unique()), optax.adam(3e-4)
    hit_weight = 1 / train["next_hit"].mean() - 1

    def loss(weights: Any, rows: dict[str, Any]) -> jax.Array:
        anim, rest = model.apply(weights, rows)
        hit = optax.sigmoid_binary_cross_entropy(rest[:, 2], rows["next_hit"])
        return (
            optax.softmax_cross_entropy_with_integer_labels(anim, rows["next_anim"])
            + (rest[:, 0] - rows["next_elapsed"]) ** 2
            + (rest[:, 1] - rows["next_distance"]) ** 2
            + 2 * hit * jnp.where(rows["next_hit"], hit_weight, 1)
        ).mean()

    @jax.jit
    def update(weights: Any, moments: Any, rows: dict[str, Any]) -> tuple[Any, Any]:
        change, moments = optimiser.update(jax.grad(loss)(weights, rows), moments)
        return optax.apply_updates(weights, change), moments

    weights = model.init(jax.random.key(0), test)
    moments, rng, count = optimiser.init(weights), np.random.default_rng(0), len(train["anim"])
    for _ in tracked(range(EPOCHS), "Upstream's recipe"):
        for batch in rng.permutation(count)[: count - count % BATCH].reshape(-1, BATCH):
            weights, moments = update(weights, moments, {k: x[batch] for k, x in train.items()})
    scores = np.asarray(model.apply(weights, test)[1][:, 2])
    return average_precision(test["next_hit"], scores)(np.ones(len(scores)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", type=Path, help="a folder of random-policy .npz files")
    prepare_jax()
    with TemporaryDirectory() as folder:
        revision = import_files(parser.parse_args().episodes, "d", workspace=folder)
        started = time.perf_counter()
        model = train_world(revision)
        ours_s = time.perf_counter() - started
        ours = evaluate_world(model, revision).measures[0].value
        started = time.perf_counter()
        theirs = train_upstream(revision)
        theirs_s = time.perf_counter() - started
    rows = [
        [name, round(seconds), round(seconds / theirs_s, 2), round(precision, 2)]
        for name, seconds, precision in (("ranni", ours_s, ours), ("upstream", theirs_s, theirs))
    ]
    print_table(["world model", "seconds", "ratio", "average precision of a hit"], rows)


if __name__ == "__main__":
    main()
