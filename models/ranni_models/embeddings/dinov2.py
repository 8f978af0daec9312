"""DINOv2 (Oquab et al., 2023), with or without registers (Darcet et al., 2023), in pure JAX.

Whatever is constant is folded into the matrices beforehand: the pixels' scaling, the norms' gains
and biases, the attention's temperature and the layer scales.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL import Image
from pydantic import ConfigDict, PositiveFloat, PositiveInt

from ranni_datasets.util.files import Document

PIXEL_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
PIXEL_STD = np.array([0.229, 0.224, 0.225], np.float32)
EMBEDDING_SCALE = 0.1  # E3B's default ridge and older UDP clients both assume this scale

Stored = Mapping[str, np.ndarray]


class Architecture(Document):
    """The fields that are needed from a transformers `config.json`."""

    model_config = ConfigDict(extra="ignore", protected_namespaces=())

    model_type: Literal["dinov2", "dinov2_with_registers"]
    hidden_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    patch_size: PositiveInt
    layer_norm_eps: PositiveFloat = 1e-6
    hidden_act: Literal["gelu"] = "gelu"
    use_swiglu_ffn: Literal[False] = False

    @property
    def has_registers(self) -> bool:
        return self.model_type == "dinov2_with_registers"


class Linear(NamedTuple):
    matrix: Any  # [input, output]
    bias: Any

    def __call__(self, x: Array) -> Array:
        return x @ self.matrix + self.bias


class Block(NamedTuple):
    query_key_value: Linear
    attention_out: Linear
    mlp_in: Linear
    mlp_out: Linear


class Params(NamedTuple):
    leading_tokens: Any  # the class token, then any registers
    patches: Linear  # its bias is [patch, width], and includes the positions
    blocks: tuple[Block, ...]
    final_gain: Any
    final_bias: Any


def embed_image(architecture: Architecture, params: Params, pixels: Any) -> Array:
    """The scaled mean of all tokens, from a square of RGB bytes."""
    # One block is compiled, and called for each layer. A scan would copy every layer's params.
    tokens = _tokenise(architecture.patch_size, params.leading_tokens, params.patches, pixels)
    for block in params.blocks:
        tokens = _attend(
            architecture.num_attention_heads, architecture.layer_norm_eps, block, tokens
        )
    return _pool(architecture.layer_norm_eps, params.final_gain, params.final_bias, tokens)


@partial(jax.jit, static_argnums=0)
def _tokenise(patch_size: int, leading: Array, patches: Linear, pixels: Array) -> Array:
    side = len(pixels) // patch_size
    grid = pixels.reshape(side, patch_size, side, -1).swapaxes(1, 2).reshape(side * side, -1)
    return jnp.concatenate([leading, patches(grid.astype(jnp.float32))])


@partial(jax.jit, static_argnums=(0, 1))
def _attend(heads: int, eps: float, block: Block, tokens: Array) -> Array:
    count, width = tokens.shape
    mixed = block.query_key_value(_standardise(tokens, eps))
    query, key, value = mixed.reshape(count, 3, heads, -1).transpose(1, 2, 0, 3)
    scores = query @ key.swapaxes(1, 2)
    attention = jnp.exp(scores - scores.max(axis=-1, keepdims=True))
    attended = attention @ value / attention.sum(axis=-1, keepdims=True)
    tokens += block.attention_out(attended.swapaxes(0, 1).reshape(count, width))
    wide = block.mlp_in(_standardise(tokens, eps))
    return tokens + block.mlp_out(wide * (0.5 + 0.5 * jax.lax.erf(wide * 0.5**0.5)))


@partial(jax.jit, static_argnums=0)
def _pool(eps: float, gain: Array, bias: Array, tokens: Array) -> Array:
    return (_standardise(tokens, eps).mean(axis=0) * gain + bias) * EMBEDDING_SCALE


def _standardise(tokens: Array, eps: float) -> Array:
    centred = tokens - tokens.mean(axis=-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred**2).mean(axis=-1, keepdims=True) + eps)


def fold_params(architecture: Architecture, stored: Stored, image_size: int) -> Params:
    """`stored` holds the pretrained tensors, under transformers' names."""
    positions = stored["embeddings.position_embeddings"][0]
    leading = [stored["embeddings.cls_token"][0] + positions[:1]]
    if architecture.has_registers:
        leading.append(stored["embeddings.register_tokens"][0])
    side = image_size // architecture.patch_size
    kernel = stored["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    kernel = kernel / PIXEL_STD[:, None]
    bias = stored["embeddings.patch_embeddings.projection.bias"]
    bias = bias - (kernel * PIXEL_MEAN[:, None]).sum(axis=(0, 1, 2))
    patches = Linear(
        kernel.reshape(-1, architecture.hidden_size) / 255,
        bias + _resize_positions(positions[1:], side, antialias=architecture.has_registers),
    )
    blocks = tuple(
        _fold_block(architecture, stored, f"encoder.layer.{layer}.")
        for layer in range(architecture.num_hidden_layers)
    )
    final = stored["layernorm.weight"], stored["layernorm.bias"]
    return Params(np.concatenate(leading), patches, blocks, *final)


def _fold_block(architecture: Architecture, stored: Stored, prefix: str) -> Block:
    def linear(name: str, scale: Any = 1) -> Linear:
        matrix, bias = stored[f"{prefix}{name}.weight"].T, stored[f"{prefix}{name}.bias"]
        return Linear(matrix * scale, bias * scale)

    def after_norm(name: str, layer: Linear) -> Linear:
        gain, bias = linear(name)
        return Linear(gain[:, None] * layer.matrix, layer.bias + bias @ layer.matrix)

    temperature = (architecture.hidden_size / architecture.num_attention_heads) ** -0.5
    parts = [
        linear(f"attention.attention.{name}", scale)
        for name, scale in (("query", temperature), ("key", 1), ("value", 1))
    ]
    return Block(
        after_norm("norm1", Linear(*map(np.hstack, zip(*parts, strict=True)))),
        linear("attention.output.dense", stored[f"{prefix}layer_scale1.lambda1"]),
        after_norm("norm2", linear("mlp.fc1")),
        linear("mlp.fc2", stored[f"{prefix}layer_scale2.lambda1"]),
    )


def _resize_positions(positions: np.ndarray, side: int, *, antialias: bool) -> np.ndarray:
    """PyTorch's bicubic filter is OpenCV's, or Pillow's when it antialiases."""
    trained_side = round(len(positions) ** 0.5)
    identity, size = np.eye(trained_side, dtype=np.float32), (trained_side, side)
    mix = (
        np.asarray(Image.fromarray(identity).resize(size, Image.Resampling.BICUBIC))
        if antialias
        else cv2.resize(identity, size, interpolation=cv2.INTER_CUBIC)
    )
    return np.kron(mix, mix) @ positions
