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
    """Times it as it comes and under torch.compile, since ours is compiled too."""
    model = AutoModel.from_pretrained(name, attn_implementation="sdpa").eval()

    def embed(square: torch.Tensor) -> torch.Tensor:
        pixels = ((square / 255 - MEAN) / STD).permute(2, 0, 1)
        return model(pixels[None]).last_hidden_state[0].mean(dim=0) / 10

    ways = {"eager": embed, "compiled": torch.compile(embed, options={"freezing": True})}
    results = {}
    with torch.no_grad():
        for way, function in ways.items():
            embeddings, times_ms = [], []
            for square in np.load(squares):
                started = time.perf_counter()
                embeddings.append(function(torch.from_numpy(square)).numpy())
                times_ms.append(1000 * (time.perf_counter() - started))
            results |= {way: embeddings, f"{way}_ms": times_ms}
    np.savez(out, **results)


if __name__ == "__main__":
    main(*sys.argv[1:])
