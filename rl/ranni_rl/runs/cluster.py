"""Training on several machines. Each runs the same command, and rank 0 keeps the run."""

from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note
from ranni_ingest.hosts import check_host
from ranni_models.runtime import prepare_jax

JOIN_PATIENCE_S = 300


def join_cluster(coordinator: str, processes: int, rank: int) -> None:
    """Call it before JAX computes anything. Rank 0 listens on `coordinator` alone."""
    if not 0 <= rank < processes:
        raise RanniError(
            f"--rank must be from 0 to {processes - 1}, as --processes is {processes}."
        )
    prepare_jax()
    note(f"Waiting for all {processes} processes to join at {coordinator}.")
    jax.distributed.initialize(
        check_host(coordinator, "10.0.0.1:50100"),
        processes,
        rank,
        coordinator_bind_address=coordinator,
        initialization_timeout=JOIN_PATIENCE_S,
        cluster_detection_method="deactivate",
    )


def from_leader(tree: Any) -> Any:
    return multihost_utils.broadcast_one_to_all(tree) if jax.process_count() > 1 else tree


def gathered(tree: Any) -> Any:
    """Every shard's part, on every process."""
    alone = jax.process_count() == 1
    return jax.device_get(tree) if alone else multihost_utils.process_allgather(tree, tiled=True)


def require_agreement(digest: bytes) -> None:
    if jax.process_count() > 1:
        digests = multihost_utils.process_allgather(np.frombuffer(digest, np.uint8))
        if (digests != digests[0]).any():
            raise RanniError("The processes differ in their dataset or config. Give each the same.")
