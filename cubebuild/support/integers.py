"""Integer arithmetic that the standard library lacks."""


def round_up(count: int, multiple: int) -> int:
    return count + -count % multiple
