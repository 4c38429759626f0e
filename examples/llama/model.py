"""A Llama-style transformer on cubebuild's shipped kernels. All its tensors stay on the device."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from gguf import GGML_QUANT_SIZES
from model_file import BLOCK_TYPES, ModelError, ModelFile, Stored

import cubebuild
from cubebuild import Tensor

BATCH = 256  # tokens of a prompt that go through the layers together
Kernels = Callable[..., Any]


class Dense:
    """A matrix of floats."""

    block = None

    def __init__(self, stored: Stored, kernel: Kernels) -> None:
        dtype = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}[stored.type.name]
        self.kernel, self.n = kernel, stored.shape[0]
        self.weight = kernel("projection").device.array(stored.data.view(dtype))

    def rows(self, ids: Tensor) -> Any:
        return self.kernel("embedding")(ids, self.weight)

    def multiply(self, x: Any, y: Tensor, **update: bool) -> Any:
        return self.kernel("projection")(x, self.weight, y, **update)


class Blocks:
    """A matrix of ggml's quantised blocks."""

    def __init__(self, stored: Stored, kernel: Kernels) -> None:
        self.kernel, self.format, (self.n, self.k) = kernel, stored.type.name, stored.shape
        self.block, _ = GGML_QUANT_SIZES[stored.type]
        interleave = kernel("ggml_interleave", FORMAT=self.format)
        blocks = stored.data.reshape(self.n, -1).view(interleave.dtypes[self.format])
        self.panels = interleave(interleave.device.array(blocks))

    def rows(self, ids: Tensor) -> Any:
        return self.kernel("ggml_embedding", FORMAT=self.format)(ids, *self.panels, n=self.n, k=self.k)

    def multiply(self, x: Any, y: Tensor, **update: bool) -> Any:
        return self.kernel("ggml_matmul", FORMAT=self.format)(*x, *self.panels, y, k=self.k, **update)


class Llama:
    def __init__(self, file: ModelFile, target: str, capacity: int) -> None:
        """`capacity` is the most tokens that it will see, those of the prompt included."""
        if capacity > file.context:
            raise ModelError(f"{capacity} tokens do not fit its context of {file.context}")
        self.file = file
        self.kernel: Kernels = cache(lambda name, **variants: cubebuild.load(name, target, variants=variants))
        self.device = device = self.kernel("rms_norm").device
        self.weights: dict[str, Any] = {name.removesuffix(".weight"): self._load(t) for name, t in file.tensors.items()}
        self.weights.setdefault("output", self.weights["token_embd"])

        angles = np.outer(np.arange(capacity), file.frequencies())
        self.turns = device.array(np.cos(angles), np.float32), device.array(np.sin(angles), np.float32)
        is_quantised = any(isinstance(weight, Blocks) for weight in self.weights.values())
        shape, dtype = (file.key_heads, capacity, file.width), np.float16 if is_quantised else np.float32
        self.caches = [(device.zeros(shape, dtype), device.zeros(shape, dtype)) for _ in range(file.layers)]
        self.ids = device.zeros(BATCH, np.int32)
        self.best = self.ids[:1].reshape(1, 1)  # so that a step leaves the next one its id

    def _load(self, stored: Stored) -> Any:
        if len(stored.shape) == 1:
            return self.device.array(stored.floats())
        return (Blocks if stored.type.name in BLOCK_TYPES else Dense)(stored, self.kernel)

    def projector(self, x: Tensor) -> Callable[..., Any]:
        """Multiplies x by the matrix of a name, into `y` if that is given. Matrices share what they can of the work."""

        @cache
        def operand(block: int | None) -> Any:
            return self.kernel("ggml_activations", BLOCK=block)(x) if block else x

        def project(name: str, y: Tensor | None = None, **update: bool) -> Any:
            matrix = self.weights[name]
            y = self.device.empty((x.shape[0], matrix.n), np.float32) if y is None else y
            return matrix.multiply(operand(matrix.block), y, **update)

        return project

    def norm(self, x: Tensor, name: str) -> Any:
        return self.kernel("rms_norm")(self.file.eps, x, self.weights[name])

    def hidden(self, position: int, count: int) -> Any:
        """Takes the first `count` of `ids` through the layers, as the tokens from `position` on."""
        width, rotate = self.file.width, self.kernel("rotary_append", PAIRS="neighbours")
        x = self.weights["token_embd"].rows(self.ids[:count])
        for at, caches in enumerate(self.caches):
            project = self.projector(self.norm(x, f"blk.{at}.attn_norm"))
            q, k, v = (project(f"blk.{at}.attn_{each}").reshape(count, -1, width) for each in "qkv")
            rotate(q, k, v, *self.turns, position, *caches)
            attended = self.kernel("cached_attention")(q, *caches, position + count, width**-0.5)
            self.projector(attended.reshape(count, -1))(f"blk.{at}.attn_output", x, residual=True)

            project = self.projector(self.norm(x, f"blk.{at}.ffn_norm"))
            inner = project(f"blk.{at}.ffn_up", project(f"blk.{at}.ffn_gate"), gated=True)
            self.projector(inner)(f"blk.{at}.ffn_down", x, residual=True)
        return x

    def logits(self, x: Tensor) -> Any:
        return self.projector(self.norm(x, "output_norm"))("output")

    @cubebuild.record
    def step(self, position: int, count: int) -> None:
        """Finds the likeliest id to follow those tokens, in one submission to the device."""
        logits = self.logits(self.hidden(position, count)[count - 1 : count])
        self.kernel("arg_reduce", op="argmax")(logits.reshape(1, -1, 1), self.best)

    @cubebuild.record
    def advance(self, position: int) -> None:
        """With a constant count, a replay has fewer sizes to work out."""
        self.step(position, 1)

    def read(self, ids: Sequence[int], position: int) -> int:
        """Puts the ids in the caches from `position` on, and returns the likeliest next one."""
        if not ids or not all(0 <= each < self.file.vocabulary for each in ids):
            raise ModelError(f"a prompt needs at least one token, and each id from 0 to {self.file.vocabulary - 1}")
        for start in range(0, len(ids), BATCH):
            batch = np.array(ids[start : start + BATCH], np.int32)
            self.ids[: len(batch)] = batch
            self.step(position + start, len(batch))
        return int(self.best.numpy().item())

    def write(self, position: int) -> int:
        """As `read`, for the id that was found last."""
        self.advance(position)
        return int(self.best.numpy().item())

    def generate(self, prompt: Sequence[int], position: int = 0) -> Iterator[int]:
        """Greedy decoding. A token enters the caches only when the one after it is asked for."""
        yield self.read(prompt, position)
        yield from map(self.write, itertools.count(position + len(prompt)))
