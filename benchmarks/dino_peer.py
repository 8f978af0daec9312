"""The transformers side of benchmarks/udp.py, which runs it with a Python that has torch.

Usage: dino_peer.py MODEL SQUARES.npy OUT.npz, where the squares are [frame, side, side, 3] bytes.
"""

import sys
import time

import numpy as np
import torch
from transformers import AutoModel

MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def main(name: str, squares: str, out: str) -> None:
    model = AutoModel.from_pretrained(name).eval()
    embeddings, times_ms = [], []
    with torch.inference_mode():
        for square in np.load(squares):
            started = time.perf_counter()
            pixels = ((torch.from_numpy(square) / 255 - MEAN) / STD).permute(2, 0, 1)
            embeddings.append(model(pixels[None]).last_hidden_state[0].mean(dim=0).numpy() / 10)
            times_ms.append(1000 * (time.perf_counter() - started))
    np.savez(out, embeddings=embeddings, times_ms=times_ms)


if __name__ == "__main__":
    main(*sys.argv[1:])
