"""Functions of NumPy and PyTorch that `compute` lacks, and what to write in their place."""

RENAMED = {
    "absolute": "abs",
    "amax": "max",
    "amin": "min",
    "cat": "concatenate",
    "clip": "clamp",
    "maximum": "max",
    "minimum": "min",
    "permute": "transpose",
    "power": "pow",
    "rint": "round",
    "view": "reshape",
}

WRITTEN_OUT = {
    "dot": "a @ b",
    "matmul": "a @ b",
    "outer": "a[:, None] * b",
    "square": "x * x",
    "norm": "sqrt(sum(x * x, axis=-1))",
    "relu": "max(x, 0)",
    "sigmoid": "1 / (1 + exp(-x))",
    "silu": "x / (1 + exp(-x))",
    "gelu": "x * (1 + erf(x / sqrt(2.0))) / 2",
    "softmax": "e = exp(x - max(x, axis=-1, keepdims=True)); y = e / sum(e, axis=-1, keepdims=True)",
    "logsumexp": "top = max(x, axis=-1); y = top + log(sum(exp(x - top[..., None]), axis=-1))",
    "flatten": "x.reshape(-1)",
    "ravel": "x.reshape(-1)",
    "unsqueeze": "x[:, None]",
    "expand_dims": "x[:, None]",
}


def replacement(name: str) -> str:
    """A help text, or nothing."""
    if name in RENAMED:
        return f"did you mean `{RENAMED[name]}`?"
    return f"write it out, as in `{WRITTEN_OUT[name]}`" if name in WRITTEN_OUT else ""
