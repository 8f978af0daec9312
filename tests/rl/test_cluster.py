import os
import socket
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import BIN, run

TINY = "--task duel --total-timesteps 512 --set num_envs=8 --set num_steps=16 --set save_freq=1"


@pytest.mark.slow
def test_two_processes_learn_what_one_does_and_seeds_differ():
    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = f"--processes 2 --coordinator 127.0.0.1:{free.getsockname()[1]}"
    one_device = os.environ | {"JAX_NUM_CPU_DEVICES": "1"}
    ranks = [
        subprocess.Popen(
            [BIN / "rl", *f"train {TINY} --out shared {cluster} --rank {rank}".split()],
            env=one_device,
        )
        for rank in (0, 1)
    ]
    try:
        assert [process.wait(300) for process in ranks] == [0, 0]
    finally:
        for process in ranks:
            process.kill()
    runs = run(f"rl train {TINY} --out alone --seeds 2 --json")
    shared, same, other = (
        load_file(f"{x}/policy.safetensors") for x in ("shared", *(x["run"] for x in runs))
    )
    for name, weights in shared.items():
        np.testing.assert_allclose(weights, same[name], atol=1e-4)
    assert not all(np.allclose(weights, other[name], atol=1e-2) for name, weights in shared.items())
