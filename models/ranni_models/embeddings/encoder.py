"""Frames to embeddings, with DINOv2 weights from the Hub or a folder."""

import hashlib
from collections import OrderedDict
from functools import cached_property
from pathlib import Path

import cv2
import httpx2
import jax
import numpy as np
from huggingface_hub import errors, hf_hub_download
from safetensors import SafetensorError
from safetensors.numpy import load_file

from ranni_datasets.errors import RanniError
from ranni_datasets.util.files import read_json, sha256_of
from ranni_models.embeddings.config import ENCODER, IMAGE_SIZE, EncoderChoice
from ranni_models.embeddings.dinov2 import Architecture, Params, embed_image, fold_params
from ranni_models.runtime import prepare_jax

CACHED_FRAMES = 16_384  # 25 MB of the small model's embeddings


class FrameEncoder:
    """Call it with a frame of RGB bytes. Recent frames' embeddings are cached."""

    def __init__(self, name: str | Path = ENCODER, image_size: int = IMAGE_SIZE) -> None:
        prepare_jax()
        name = Path(name).resolve() if Path(name).is_dir() else name
        asked = {"name": str(name), "image_size": image_size}
        self.choice = EncoderChoice.parse(asked, "The encoder")
        config = _fetch(self.choice.name, "config.json")
        self.architecture = Architecture.parse(read_json(config), f"{name} is not a usable DINOv2")
        if image_size % (patch := self.architecture.patch_size):
            raise RanniError(f"The image size must be a multiple of {patch}, not {image_size}.")
        self.width = self.architecture.hidden_size
        self._file = _fetch(self.choice.name, "model.safetensors")
        self._cache: OrderedDict[tuple, np.ndarray] = OrderedDict()

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the pretrained file and the image size, whatever the encoder is called."""
        return f"{sha256_of(self._file)[:16]}-{self.choice.image_size}"

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
            raise RanniError(
                f"A frame must be [height, width, 3] of uint8, not {frame.shape} of {frame.dtype}."
            )
        frame = np.ascontiguousarray(frame)
        key = frame.shape, hashlib.sha256(frame.data).digest()
        if key in self._cache:
            self._cache.move_to_end(key)
            return self._cache[key]
        pixels = cv2.resize(frame, (self.choice.image_size,) * 2, interpolation=cv2.INTER_AREA)
        embedding = self._cache[key] = np.array(
            embed_image(self.architecture, self._params, pixels)
        )
        embedding.flags.writeable = False
        if len(self._cache) > CACHED_FRAMES:
            self._cache.popitem(last=False)
        return embedding

    @cached_property
    def _params(self) -> Params:
        try:
            stored = {
                name.removeprefix(f"{self.architecture.model_type}."): np.asarray(tensor, "f4")
                for name, tensor in load_file(self._file).items()
            }
            folded = fold_params(self.architecture, stored, self.choice.image_size)
        except (SafetensorError, KeyError, ValueError) as error:
            raise RanniError(
                f"{self._file} is damaged, or does not fit its config.json ({error}). "
                "Remove it, and fetch it again."
            ) from error
        return jax.device_put(folded)


def _fetch(name: str, file: str) -> Path:
    if Path(name).is_dir():
        if not (Path(name) / file).is_file():
            raise RanniError(f"{name} holds no {file}. Name a folder of transformers weights.")
        return Path(name) / file
    try:
        return Path(hf_hub_download(name, file))
    except (OSError, ValueError, httpx2.HTTPError, errors.EntryNotFoundError) as error:
        raise RanniError(
            f"{name} is no folder, and the Hub did not give its {file} "
            f"({type(error).__name__}). Check the name, such as {ENCODER}, and the network."
        ) from error
