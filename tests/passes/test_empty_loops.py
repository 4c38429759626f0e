"""What `dead-code` does with a loop whose work nothing reads."""

from lowering import ir_after


def test_a_counted_loop_goes_with_its_work():
    text = ir_after("dead-code", "total = 0\nfor j in range(n):\n    total += j\nif n > 0:\n    y[0] = 1")
    assert "total" not in text and "while" not in text and "for " not in text


def test_a_loop_whose_counting_is_read_stays():
    text = ir_after("dead-code", "j = 1\nwhile j < n:\n    j *= 2\nif j > 8:\n    y[0] = 1")
    assert "while" in text
