"""Which tests `make test` leaves to `make test-all`: those that are marked `slow`.

`make test` touches every feature, shipped kernel and target, but does not try each feature on each target.
"""

from collections import Counter, defaultdict

import pytest

# For what takes seconds by its nature, where a quicker test touches the same feature.
slow = pytest.mark.slow


def sampled(*parameters):
    """Marks all cases of a test as slow but one, and those on the simulator, which every machine can run.

    `@sampled("target")` keeps one target for each choice of the other parameters.
    """
    return pytest.mark.sampled(*parameters)


def beyond_the_samples(items):
    """The values take turns, from one case or test of a file to the next, the same way in every run."""
    groups = defaultdict(list)
    for item in items:
        if mark := item.get_closest_marker("sampled"):
            values = item.callspec.params
            assert set(mark.args) <= set(values), f"{item.nodeid} lacks one of {mark.args}"
            others = [value for name, value in values.items() if name not in (mark.args or values)]
            if values.get("target") != "sim":
                groups[item.path, item.originalname, repr(others)].append(item)
    turns = Counter()
    for (path, *_), group in groups.items():
        kept = group[(sum(path.name.encode()) + turns[path]) % len(group)]  # so that files start at different values
        turns[path] += 1
        yield from (item for item in group if item is not kept)
