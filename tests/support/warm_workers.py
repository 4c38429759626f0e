"""Forks the workers of `verify` and `tune` from a server that has done their imports.

The tests start about a thousand of them, and a new interpreter takes longer over its imports than most have work for.
Each is still a process of its own, in which no runtime has started. A command that a test runs as a subprocess starts
its workers in the usual way.
"""

import multiprocessing
import os
import sys
import threading
from multiprocessing import forkserver, reduction

import pytest

from cubebuild.support import worker

# One that is not installed is passed over. To import wgpu's backend is to parse its C header, and starts no driver.
PRELOADED = ["cubebuild.verify.workers.session", "cubebuild.codegen.generate", "wgpu.backends.wgpu_native", __name__]
READ_AT_START = ("LD_", "PYTHON", "LANG", "LC_", "OPENBLAS_", "NPY_")  # so a fork would miss a change to these

_TURN = threading.Lock()  # `multiprocessing` polls all its children whenever it starts one


def install(patch):
    """Until the MonkeyPatch is undone. macOS's libraries do not survive a fork, so this is for Linux."""
    if sys.platform != "linux":
        return
    forkserver.set_forkserver_preload(PRELOADED)
    with pytest.MonkeyPatch.context() as starting:
        for name, value in worker.environment().items():
            starting.setenv(name, value)
        forkserver.ensure_running()
    owner, as_started = os.getpid(), _read_at_start()

    class WarmWorker(worker.Worker):
        def _spawn(self, requests, replies):
            if (os.getpid(), _read_at_start()) != (owner, as_started):
                return super()._spawn(requests, replies)
            files = [_Descriptor(each) for each in (requests, self._stdout.fileno(), self._stderr.fileno(), replies)]
            process = multiprocessing.get_context("forkserver").Process(
                target=_serve, args=(files, worker.environment(), self._scratch), daemon=True
            )

            def wait():
                with _TURN:
                    process.join()
                    return process.exitcode

            with _TURN:
                process.start()
            return process.pid, wait

    patch.setattr("cubebuild.verify.workers.worker.Worker", WarmWorker)


def _read_at_start():
    return {name: value for name, value in worker.environment().items() if name.startswith(READ_AT_START)}


class _Descriptor(int):
    def __reduce__(self):
        return _received, (reduction.DupFd(int(self)),)


def _received(duplicate):
    return duplicate.detach()


def _serve(files, environment, scratch):
    os.setsid()
    *standard, replies = files
    for number, file in enumerate(standard):
        os.dup2(file, number)
        os.close(file)
    os.environ.clear()
    os.environ.update(environment)
    worker.main(replies, scratch)
