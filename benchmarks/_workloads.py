"""Realistic sizes for the shipped kernels: those of a language model's layer, or of an image network's."""

from pathlib import Path
from typing import NamedTuple

from cubebuild.support.resources import SPECS


class Workload(NamedTuple):
    sizes: dict[str, int]  # with the integer scalars
    pins: dict[str, str] = {}  # the variants that these sizes are for


SHIPPED: dict[str, Path] = {path.stem: path for path in sorted((SPECS / "kernels").rglob("*.yaml"))}

_VECTOR, _MATRIX = Workload({"n": 1 << 24}), Workload({"rows": 4096, "cols": 4096})
_PRODUCTS = [Workload({"m": 4096, "k": 4096, "n": 4096}), Workload({"m": 1, "k": 4096, "n": 4096})]
_IMAGES = {"batch": 32, "channels": 64, "height": 56, "width": 56}
_FILTERS = {"filters": 64, "kh": 3, "kw": 3, "stride": 1, "padding": 1, "dilation": 1}
_GROUPS = 1 << 17

_BY_NAMES = {
    "attention masked_attention": [
        Workload({"batch": 1, "heads": 16, "key_heads": 16, "queries": 2048, "keys": 2048, "width": 128}),
        Workload({"batch": 1, "heads": 32, "key_heads": 8, "queries": 1, "keys": 8192, "width": 128}),
    ],
    "rotary": [Workload({"batch": 1, "heads": 32, "tokens": 2048, "pairs": 64})],
    "average_pool2d max_pool2d": [Workload(_IMAGES | {"window": 3, "stride": 2, "padding": 1})],
    "conv2d": [Workload(_IMAGES | _FILTERS | {"groups": groups}) for groups in (1, 64)],
    "gelu saxpy prefix_sum random_bernoulli random_normal random_uniform": [_VECTOR],
    "swiglu": [Workload({"rows": 2048, "width": 4096})],
    "transpose layer_norm log_softmax rms_norm softmax row_sum": [_MATRIX],
    "cross_entropy": [Workload({"rows": 512, "classes": 32000})],
    "matmul linear": _PRODUCTS,
    "matmul_tiled": _PRODUCTS[:1],
    "batched_matmul": [Workload({"batch": 16} | dict.fromkeys(("rows_a", "cols_a", "rows_b", "cols_b"), 1024))],
    "quantise dequantise quantise_int4": [Workload({"groups": _GROUPS, "size": 128})],
    "dequantise_int4": [Workload({"groups": _GROUPS, "pairs": 64})],
    "quantise_mxfp4": [Workload({"groups": 4 * _GROUPS, "size": 32})],
    "dequantise_mxfp4": [Workload({"groups": 4 * _GROUPS, "pairs": 16})],
    "matvec_q4_0 matvec_q8_0": [Workload({"m": 4096, "k": 4096})],
    "ggml_matmul projection": [Workload({"m": 512, "k": 4096, "n": 4096}), _PRODUCTS[1]],
    "ggml_activations": [Workload({"m": 512, "k": 4096})],
    "ggml_interleave": [
        Workload({"n": 4096, "count": 128}, {"FORMAT": "Q4_0"}),
        Workload({"n": 4096, "count": 16}, {"FORMAT": "Q4_K"}),
    ],
    "ggml_dequantise": [Workload({"n": 1 << 19}, {"FORMAT": "Q4_0"}), Workload({"n": 1 << 16}, {"FORMAT": "Q4_K"})],
    "embedding ggml_embedding": [Workload({"m": 512, "n": 32000, "k": 4096})],
    "rotary_append": [
        Workload({"tokens": 512, "heads": 32, "key_heads": 8, "pairs": 64, "capacity": 2048, "position": 1024})
    ],
    "cached_attention": [
        Workload({"heads": 32, "key_heads": 8, "width": 128, "capacity": 8192, "queries": queries, "length": length})
        for queries, length in ((512, 2048), (1, 8192), (1, 200))
    ],
    "reduce arg_reduce any_all": [
        Workload({"outer": 4096, "n": 4096, "inner": 1}, {"last_axis": "true"}),
        Workload({"outer": 1, "n": 1 << 24, "inner": 1}, {"last_axis": "true"}),
        Workload({"outer": 1, "n": 4096, "inner": 4096}, {"last_axis": "false"}),
    ],
    "histogram": [Workload({"n": 1 << 24, "bins": 256})],
    "top_k": [Workload({"rows": 256, "n": 32000, "k": 50})],
    "radix_sort": [_VECTOR, Workload({"n": 1024})],
    "compact": [_VECTOR],
    "hash_insert hash_lookup": [Workload({"n": 1 << 20, "capacity": 1 << 22})],
    "resize": [
        Workload({"height": 2160, "width": 3840, "new_height": 720, "new_width": 1280}),
        Workload({"height": 720, "width": 1280, "new_height": 2160, "new_width": 3840}),
    ],
    "stencil": [Workload({"depth": 256, "height": 256, "width": 256, "steps": 2})],
    "blur": [Workload({"height": 2160, "width": 3840, "radius": 6})],
    "spmv": [Workload({"rows": 1 << 18, "cols": 1 << 18, "entries": 1 << 22})],
    "fft": [Workload({"rows": 4096, "n": 1024})],
}
_WORKLOADS = {name: workloads for names, workloads in _BY_NAMES.items() for name in names.split()}


def workloads_of(kernel: str) -> list[Workload]:
    """A kernel that is not listed gets the sizes that `bench` would choose."""
    return _WORKLOADS.get(kernel, [Workload({})])
