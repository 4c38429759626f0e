"""A key that a query does not see never touches its output, over several blocks of keys and in every strategy."""

import numpy as np
import pytest
from tiers import sampled
from toolchains import needs

from cubebuild import load

QUERIES, KEYS, WIDTH = 70, 200, 21
STRATEGIES = ["alone_cpu", "in_registers", "alone_gpu", "split_keys", "tiled"]


def attend(q, k, v, seen):
    """Each query by itself, with its hidden keys taken out."""
    rows = []
    for query, row in zip(q.astype(float), seen, strict=True):
        weights = np.exp(k[row] @ query / 4)
        with np.errstate(invalid="ignore"):
            rows.append((weights[:, None] / weights.sum() * v[row]).sum(axis=0))
    return np.array(rows)


@sampled()
@pytest.mark.parametrize(
    ("target", "strategy"),
    [
        *(pytest.param("cpu", each, marks=needs("cpu")) for each in STRATEGIES),
        pytest.param("wgsl", "tiled", marks=needs("wgsl")),
    ],
)
def test_hidden_keys_may_hold_anything(target, strategy):
    random = np.random.default_rng(0)
    q, k, v = (random.standard_normal((tokens, WIDTH), np.float32) for tokens in (QUERIES, KEYS, KEYS))
    seen = random.random((QUERIES, KEYS)) < 0.5
    seen[:, 180:], k[180:190], v[180:], k[190:] = False, np.nan, np.nan, np.inf
    v[7, 20], v[100, 20], v[130, 3] = np.inf, -np.inf, np.nan  # which some queries do see
    attention = load("masked_attention", target, variants={"T": "f32", "strategy": strategy})
    got = attention(q[None, None], k[None, None], v[None, None], seen[None], scale=0.25)
    np.testing.assert_allclose(got[0, 0], attend(q, k, v, seen), rtol=1e-5, atol=1e-6)
