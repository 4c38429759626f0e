"""examples/llama on tiny random models, against a NumPy transformer that shares no code with it."""

import importlib
import json
import sys
from types import SimpleNamespace

import gguf
import numpy as np
import pytest
from tiers import sampled, slow
from toolchains import ROOT, needs

PROMPT = [3, 36, 0, 17, 17, 8, 21]
SETTINGS = {
    "block_count": 2,
    "context_length": 32,
    "embedding_length": 64,
    "feed_forward_length": 96,
    "attention.head_count": 4,
    "attention.head_count_kv": 2,
    "attention.key_length": 24,
    "attention.layer_norm_rms_epsilon": 1e-5,
    "rope.freq_base": 500.0,
    "rope.scaling.factor": 2.0,
}
LAYER = {"attn_norm": (64,), "attn_q": (96, 64), "attn_k": (48, 64), "attn_v": (48, 64), "attn_output": (64, 96)}
LAYER |= {"ffn_norm": (64,), "ffn_gate": (96, 64), "ffn_up": (96, 64), "ffn_down": (64, 96)}
SHAPES = {f"blk.{at}.{name}": shape for at in range(2) for name, shape in LAYER.items()}
SHAPES |= {"token_embd": (37, 64), "output_norm": (64,), "output": (37, 64), "rope_freqs": (12,)}


@pytest.fixture(scope="module")
def example():
    names = ("model_file", "tokenizer", "model", "run")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "examples/llama")
        yield SimpleNamespace(**{name: importlib.import_module(name) for name in names})
    for name in names:
        del sys.modules[name]


def write_model(path, type_of=lambda name: "F32", shapes=SHAPES, settings=SETTINGS, architecture="llama"):
    """Returns the weights as the file holds them."""
    random, writer, weights = np.random.default_rng(0), gguf.GGUFWriter(path, architecture), {}
    for key, value in settings.items():
        {int: writer.add_uint32, float: writer.add_float32, str: writer.add_string}[type(value)](f"llama.{key}", value)
    for name, shape in shapes.items():
        values = random.uniform(0.5, 2, shape) if len(shape) == 1 else random.normal(0, 0.1, shape)
        kind = gguf.GGMLQuantizationType["F32" if len(shape) == 1 else type_of(name)]
        data = gguf.quantize(values.astype(np.float32), kind)
        writer.add_tensor(name if name.endswith(".bias") else f"{name}.weight", data, raw_dtype=kind)
        weights[name] = gguf.dequantize(data, kind).astype(np.float64)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return weights


def reference_logits(weights, ids):
    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * weights[name]

    def heads(x, name, turns=1):
        pairs = (x @ weights[name].T).view(complex).reshape(len(ids), -1, 12) * turns
        return np.repeat(pairs.view(float), 4 // pairs.shape[1], axis=1)

    frequencies = 500 ** (-np.arange(12) / 12) / 2 / weights["rope_freqs"]
    turns, x = np.exp(1j * np.outer(range(len(ids)), frequencies))[:, None], weights["token_embd"][ids]
    for layer in ("blk.0.", "blk.1."):
        h = norm(x, layer + "attn_norm")
        scores = np.einsum("qhw,khw->hqk", heads(h, layer + "attn_q", turns), heads(h, layer + "attn_k", turns))
        shares = np.tril(np.exp(scores / 24**0.5))
        attended = np.einsum("hqk,khw->qhw", shares / shares.sum(-1, keepdims=True), heads(h, layer + "attn_v"))
        x = x + attended.reshape(len(ids), -1) @ weights[layer + "attn_output"].T
        h = norm(x, layer + "ffn_norm")
        gate, up = h @ weights[layer + "ffn_gate"].T, h @ weights[layer + "ffn_up"].T
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weights[layer + "ffn_down"].T
    return norm(x, "output_norm") @ weights.get("output", weights["token_embd"]).T


def logits_of(example, path, target):
    """Of a prompt's tokens together, and then of the last one through the cache."""
    model = example.model.Llama(example.model_file.ModelFile(path), target, capacity=9)
    rows = []
    for position, ids in ((0, PROMPT[:-1]), (len(PROMPT) - 1, PROMPT[-1:])):
        model.ids[: len(ids)] = np.int32(ids)
        rows.append(model.logits(model.hidden(position, len(ids))).numpy())
    return np.concatenate(rows)


def run(example, monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["run.py", *map(str, words)])
    example.run.main()


@sampled()
@pytest.mark.parametrize("target", [pytest.param(name, marks=needs(name)) for name in ("cpu", "wgsl")])
def test_the_logits_in_f32(example, tmp_path, target):
    weights = write_model(tmp_path / "tiny.gguf")
    got = logits_of(example, tmp_path / "tiny.gguf", target)
    np.testing.assert_allclose(got, reference_logits(weights, PROMPT), atol=1e-4)


@slow
@needs("cpu")
def test_mixed_types_with_a_tied_output(example, tmp_path):
    types = {"token_embd": "Q8_0", "blk.0.attn_v": "Q8_0", "blk.1.ffn_up": "BF16", "blk.1.attn_k": "BF16"}
    shapes = {name: shape for name, shape in SHAPES.items() if name != "output"}
    weights = write_model(tmp_path / "tiny.gguf", lambda name: types.get(name, "Q4_0"), shapes)
    wanted = reference_logits(weights, PROMPT)
    error = logits_of(example, tmp_path / "tiny.gguf", "cpu") - wanted
    assert error.std() < 0.03 * wanted.std()  # each rounding of activations to 8 bits costs about 0.005


@needs("cpu")
def test_the_command_writes_the_likeliest_ids(example, tmp_path, monkeypatch):
    weights, ids = write_model(tmp_path / "tiny.gguf"), list(PROMPT)
    for _ in range(6):
        ids.append(int(reference_logits(weights, ids)[-1].argmax()))
    monkeypatch.setattr(example.model, "BATCH", 5)
    options = ("--target", "cpu", "--ids", ",".join(map(str, PROMPT)), "--new", 6, "--json", tmp_path / "out.json")
    run(example, monkeypatch, tmp_path / "tiny.gguf", *options)
    report = json.loads((tmp_path / "out.json").read_bytes())
    assert report["ids"] == ids[len(PROMPT) :]
    assert min(report["prefill_tokens_per_second"], report["decode_tokens_per_second"]) > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architecture": "gemma"}, "its architecture is 'gemma'"),
        ({"type_of": lambda name: "MXFP4"}, "has the block type MXFP4"),
        ({"shapes": SHAPES | {"blk.0.attn_q.bias": (96,)}}, "has the tensor blk.0.attn_q.bias"),
        ({"shapes": SHAPES | {"output": (36, 64)}}, r"output.weight has the shape \(36, 64\)"),
        ({"settings": SETTINGS | {"block_count": 3}}, "lacks the tensor blk.2.attn_norm.weight"),
        ({"settings": SETTINGS | {"rope.scaling.type": "yarn"}}, "scaling.type is 'yarn'"),
        ({"settings": SETTINGS | {"context_length": 8}}, "do not fit its context of 8"),
        ({"settings": SETTINGS | {"attention.head_count": 0}}, "head_count must be one positive number"),
    ],
)
def test_what_is_not_supported_is_refused(example, tmp_path, monkeypatch, change, message):
    write_model(tmp_path / "tiny.gguf", **change)
    with pytest.raises(SystemExit, match=message):
        run(example, monkeypatch, tmp_path / "tiny.gguf", "--ids", "1,2")


def test_a_file_that_is_cut_anywhere_is_refused(example, tmp_path, monkeypatch):
    write_model(tmp_path / "tiny.gguf")
    whole = (tmp_path / "tiny.gguf").read_bytes()
    for length in (*range(0, 2000, 37), len(whole) // 2, len(whole) - 32):
        (tmp_path / "cut.gguf").write_bytes(whole[:length])
        with pytest.raises(SystemExit, match="cut short" if length else "not a GGUF file"):
            run(example, monkeypatch, tmp_path / "cut.gguf", "--ids", "1")


def tokenizer_of(example, **settings):
    return example.tokenizer.Tokenizer({f"tokenizer.ggml.{key}": value for key, value in settings.items()})


def test_byte_pairs_merge_by_rank_within_words(example):
    tokens = ["<end>", "a", "b", "Ġ", "1", "Ã", "©", "ab", "Ġa", "11", "ĠÃ"]
    merges, types = ["a b", "Ġ a", "1 1", "Ġ Ã"], [3] + [1] * 10
    tokenizer = tokenizer_of(example, model="gpt2", pre="smollm", tokens=tokens, merges=merges, token_type=types)
    ids = tokenizer.encode("a ab a11<end> é")
    assert ids == [1, 3, 7, 8, 4, 4, 0, 10, 6]
    assert b"".join(map(tokenizer.bytes_of, ids)).decode() == "a ab a11<end> é"
    with pytest.raises(example.model_file.ModelError, match="cannot spell 'z'"):
        tokenizer.encode("z")


def test_sentence_pieces_merge_by_score_and_fall_back_on_bytes(example):
    tokens = ["<s>", "▁", "a", "b", "▁a", "ab", "<0xC3>", "<0xA9>"]
    types, scores = [3, 1, 1, 1, 1, 1, 6, 6], [0, 0, 0, 0, -2, -1, 0, 0]
    tokenizer = tokenizer_of(example, model="llama", tokens=tokens, token_type=types, scores=scores, bos_token_id=0)
    ids = tokenizer.encode("ab aé")
    assert ids == [0, 1, 5, 4, 6, 7]
    assert b"".join(map(tokenizer.bytes_of, ids[1:])).decode() == " ab aé"
