"""The pass `bitcasts`."""

from lowering import ir_after, leaves_alone, plainly, tensors


def test_narrow_lanes_are_joined_lowest_first():
    body = "y[0] = bitcast(u32, line(u16, 2)(x[0], x[1]))"
    text = ir_after("bitcasts", body, **plainly("cuda", args=tensors("u16", "u32")))
    assert text.endswith("y[0] = u32(bits[0]) | raw_shl(u32(bits[1]), 16_u32)\n")


def test_a_wide_value_is_read_once_and_cut_lowest_first():
    text = ir_after("bitcasts", "y[0] = bitcast(line(u32, 2), x[0])[k]", **plainly("cuda", args=tensors("u64", "u32")))
    assert text.count("x[0]") == 1
    assert "line(u32, 2)(u32(bits), u32(raw_shr(bits, 32_u64)))" in text


def test_a_bitcast_that_keeps_the_lanes_stays():
    assert leaves_alone("bitcasts", "y[0] = bitcast(u32, x[0])", **plainly("cuda", args=tensors("f32", "u32")))


def test_the_cpu_casts_a_whole_line():
    body = "store(y, 0, bitcast(line(u32, 4), load(x, 0, 16)))"
    assert leaves_alone("bitcasts", body, **plainly("cpu", args=tensors("i8", "u32")))


def test_the_cpu_moves_four_bytes_as_a_word_and_never_widens_them():
    body = "store(y, 0, bitcast(line(u8, 4), bitcast(u32, load(x, 0, 4)) + 1))"
    text = ir_after("promote", body, **plainly("cpu", args=tensors("u8", "u8")))
    assert text.count("bitcast") == 2
    assert "line(u32" not in text and "u32(" not in text
