"""`gen` under Ctrl-C, a kill, a full disk, a rival run and a damaged cache; and where `check` and `gen` may write."""

import os
import resource
import signal
import sys
import time
import traceback
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from commands import ADD, contents, cubebuild, write_spec
from tiers import sampled

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

OUT = Path("generated")
GEN = ("gen", "-t", "opencl", "-j", 1)
EDITED = ADD.replace("i32]", "u32]").replace("left + right", "right + left")  # one file each: changed, gone and new


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUBEBUILD_CACHE", str(tmp_path / "cache"))
    write_spec("specs", ADD)


def forked(*words, prepare=lambda: None):
    """Starts the command in a copy of this process, and gives a function that waits for its status."""
    if (process := os.fork()) == 0:
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            prepare()
            os._exit(cubebuild(*words).status)
        except BaseException:
            traceback.print_exc()
            os._exit(99)
    return lambda: os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])


def on_writes(action):
    """Calls it with the path before each change to a file system. Python cannot take such a hook away again."""

    def hook(event, details):
        if event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR) and not isinstance(details[0], int):
            action(Path(os.fsdecode(details[0])))
        elif event in ("os.mkdir", "os.remove", "os.rmdir", "os.truncate", "os.chmod", "os.utime"):
            action(Path(details[0]))
        elif event in ("os.rename", "os.link", "os.symlink"):
            action(Path(details[1]))

    sys.dont_write_bytecode = True
    sys.addaudithook(hook)


def old_and_new():
    """Leaves the old output in place, with a file of the user's, and the edited spec."""
    write_spec("specs", EDITED)
    write_spec(OUT, "by hand", "opencl/mine.cl")
    cubebuild(*GEN)
    new = contents(OUT)
    write_spec("specs", ADD)
    cubebuild(*GEN)
    write_spec("specs", EDITED)
    return contents(OUT), new


@sampled()
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_end_at_any_step_loses_nothing(ending):
    old, new = old_and_new()

    def end_at(step):
        steps = count()
        on_writes(lambda path: path.is_relative_to(OUT) and next(steps) == step and os.kill(os.getpid(), ending))

    states = []
    for step in count():
        write_spec("specs", EDITED)
        status = forked(*GEN, prepare=lambda step=step: end_at(step))()
        states.append(left := contents(OUT))
        if status == 0:
            break
        if ending == signal.SIGINT:
            assert (status, left in (old, new)) == (130, True)
        else:
            assert status == -ending
            assert all(text in (old.get(name), new.get(name)) for name, text in left.items() if name[0] != ".")
            assert left["manifest.json"] == old["manifest.json"] or new.items() <= left.items()
        # Going back is the harder case: whatever the cut run put in place must be known as its own.
        write_spec("specs", ADD)
        assert (cubebuild(*GEN).status, contents(OUT)) == (0, old)
    assert (states[0], states[-1]) == (old, new) and len(states) > 10


def test_a_full_disk_changes_nothing():
    old, new = old_and_new()
    room = len(new["manifest.json"]) - 1  # for every source, and for most of the manifest
    assert sorted(map(len, new.values()))[-2] < room
    assert forked(*GEN, prepare=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))() == 2
    assert contents(OUT) == old
    assert (cubebuild(*GEN).status, contents(OUT)) == (0, new)


@pytest.mark.parametrize("exists", [False, True])
def test_runs_at_once_each_keep_the_others_files(exists):
    targets = ["opencl", "wgsl", "cpu", "opencl"]
    cubebuild("gen", "-t", ",".join(targets), "-o", "alone")
    if exists:
        OUT.mkdir()

    def dawdle():
        on_writes(lambda path: path.is_relative_to(OUT) and time.sleep(0.01))

    waits = [forked("gen", "-t", target, prepare=dawdle) for target in targets]
    assert ([wait() for wait in waits], contents(OUT)) == ([0] * 4, contents(Path("alone")))


@pytest.mark.parametrize("damage", [lambda entry: entry[:-9], lambda entry: entry[:-9] + bytes(9), lambda _: b""])
def test_a_damaged_cache_is_rebuilt(damage):
    cubebuild(*GEN)
    whole = contents(OUT)
    for name, entry in contents(Path("cache")).items():
        Path("cache", name).write_bytes(damage(entry))
    write_spec("specs", ADD.replace("kernel: add", "kernel: other"), "other.yaml")
    assert cubebuild(*GEN).out.endswith("compiled 2 of 2 specs.\n")
    Path("specs/other.yaml").unlink()
    assert cubebuild(*GEN).out.endswith("compiled 0 of 1 spec.\n")
    assert contents(OUT) == whole


def test_check_and_gen_run_nothing_and_write_only_to_the_output_and_the_cache():
    write_spec("specs", ADD + "      - {inputs: {x: {file: x.npy}}}")
    np.save("specs/x.npy", np.ones(3, np.int32))
    write_spec("bad", ADD.replace("left + right", "__import__('os').mkdir('made')"))
    write_spec("bad", "kernel: !!python/object/apply:os.mkdir [made]", "tag.yaml")
    write_spec("bad", ADD.replace("kernel: add", "kernel: ../../made"), "name.yaml")

    def within(*folders):
        def refuse(event, _):
            if event.startswith(("subprocess.", "os.exec", "os.posix_spawn", "os.system", "pickle.", "socket.")):
                os._exit(77)

        on_writes(lambda path: any(path.resolve().is_relative_to(Path(f).resolve()) for f in folders) or os._exit(78))
        sys.addaudithook(refuse)

    for specs, statuses in (("specs", (0, 1, 0)), ("bad", (2, 2, 2))):
        assert forked("check", specs, prepare=lambda: within("cache"))() == statuses[0]
        assert forked("gen", specs, "--check", prepare=lambda: within("cache"))() == statuses[1]
        assert forked("gen", specs, prepare=lambda: within("cache", OUT))() == statuses[2]
    assert forked("gen", "-o", "elsewhere", prepare=lambda: within("cache", OUT))() == 78
