from concurrent.futures import ThreadPoolExecutor

import pytest

from cubebuild.runtime.errors import CompileError
from cubebuild.support.cache import cache_folder, cached


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CUBEBUILD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_an_entry_is_built_once():
    assert cached("cc", ["-O"], "source", lambda: b"first") == b"first"
    assert cached("cc", ["-O"], "source", lambda: b"second") == b"first"


@pytest.mark.parametrize(
    "key", [("cc2", ["-a", "-b"], "x"), ("cc", ["-a -b"], "x"), ("cc", ["-a"], "-bx"), ("cc", ["-a", "-b"], "y")]
)
def test_the_compiler_the_options_and_the_source_all_count(key):
    cached("cc", ["-a", "-b"], "x", lambda: b"first")
    assert cached(*key, lambda: b"second") == b"second"


@pytest.mark.parametrize("damage", [lambda entry: b"", lambda entry: entry[:-1], lambda entry: entry[:-1] + b"?"])
def test_a_damaged_entry_is_rebuilt(folder, damage):
    cached("cc", [], "source", lambda: b"first")
    (entry,) = entries(folder)
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached("cc", [], "source", lambda: b"second") == b"second"
    assert cached("cc", [], "source", lambda: b"third") == b"second"


def test_a_failure_is_not_kept(folder):
    def refuse():
        raise CompileError("no")

    with pytest.raises(CompileError):
        cached("cc", [], "source", refuse)
    assert entries(folder) == []


def test_a_cache_that_cannot_be_written_only_costs_time(folder):
    folder.write_text("a file where the folder should be")
    assert cached("cc", [], "source", lambda: b"code") == b"code"


def test_racing_writers_leave_one_whole_entry(folder):
    code = bytes(range(256)) * 4096
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: cached("cc", [], "source", lambda: code), range(32)))
    assert results == [code] * 32
    assert len(entries(folder)) == 1


def test_the_default_is_the_users_cache_folder(monkeypatch):
    monkeypatch.delenv("CUBEBUILD_CACHE")
    assert "cubebuild" in cache_folder().parts
    assert cache_folder().is_absolute()
