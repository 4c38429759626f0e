import gc
import os
from pathlib import Path

import pytest
import tiers
import warm_workers
from toolchains import require, without_toolchains

gc.set_threshold(200_000)  # as the command does, when it has a process of its own
os.environ["CUBEBUILD_VALIDATE"] = "1"  # the IR is validated after every pass
os.environ["CUBEBUILD_EMULATE"] = "1"  # so that calls can be tested on every target
os.environ.pop("GITHUB_ACTIONS", None)  # the errors that tests provoke are not for a pull request to show

TESTS = Path(__file__).parent
WITH_TOOLCHAINS = ("campaigns", "system", "targets")  # every other folder is in `make test-quick`


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*toolchains): runs only where these toolchains are installed")
    config.addinivalue_line("markers", "slow: left to `make test-all`")
    config.addinivalue_line("markers", "sampled(*parameters): all cases but a sample are slow")


@pytest.hookimpl(tryfirst=True)  # before `-m` and `-k` deselect
def pytest_collection_modifyitems(items):
    for item in tiers.beyond_the_samples(items):
        item.add_marker(tiers.slow)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk through every test


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A quick test, fixtures and all, finds no toolchain even on a machine that has them."""
    if item.path.relative_to(TESTS).parts[0] in WITH_TOOLCHAINS:
        return (yield)
    with without_toolchains():
        return (yield)


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        require(*mark.args)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache, so that what they compile is really compiled."""
    run = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:  # the processes of one run share it
        run = run.parent
    (cache := run / "cache").mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUBEBUILD_CACHE", os.fspath(cache))
        yield


@pytest.fixture(scope="session", autouse=True)
def quick_workers(private_cache):
    with pytest.MonkeyPatch.context() as patch:
        warm_workers.install(patch)
        yield
