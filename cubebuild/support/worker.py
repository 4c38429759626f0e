"""Calls functions in another process, so that a crash or an endless loop costs one call and nothing more.

    with closing(Worker(session)) as worker:
        answer = worker.call(60, Session.compile, source)  # runs `session.compile(source)` there

A worker leads a process group of its own. So Ctrl-C reaches only the parent, and killing the group also ends any
compiler that the worker started. A worker kills that group itself when the parent's end of its pipe closes.
A killed process tidies nothing, so its `tempfile` works in a folder that whoever kills it removes.
"""

import faulthandler
import gc
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Concatenate, Generic, NoReturn, ParamSpec, TypeVar

from cubebuild.support.diagnostics import CubebuildError

S = TypeVar("S")
P = ParamSpec("P")
R = TypeVar("R")

_IS_POSIX = sys.platform != "win32"
_DEFAULTS = {"OPENBLAS_NUM_THREADS": "1"}  # or NumPy in each worker would start a thread for every core
_MOST_OUTPUT_BYTES = 1 << 16
_STDERR_LINES = 8  # shown after a crash
_GRACE_SECONDS = 5  # beyond a call's timeout, after which a worker ends itself
_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000  # Python's 700 has it search the IR for cycles again and again


class WorkerLost(CubebuildError):
    """The process crashed, or ran out of time and was killed."""


class WorkerTimeout(WorkerLost):
    pass


class Worker(Generic[S]):
    """A process with a copy of `state`. It takes one call at a time, and any thread may kill it.

    `fork` spares it the imports, and is only safe while this process has neither threads nor a driver.
    """

    def __init__(self, state: S, fork: bool = False) -> None:
        # Files rather than pipes: they never fill up and block, and they outlast a crash.
        self._stdout, self._stderr = (tempfile.TemporaryFile(buffering=0) for _ in range(2))  # noqa: SIM115
        self._scratch = tempfile.mkdtemp(prefix="cubebuild-")
        (requests, our_requests), (our_replies, replies) = os.pipe(), os.pipe()
        self._requests, self._replies = os.fdopen(our_requests, "wb"), os.fdopen(our_replies, "rb")
        self._first_message = b"" if fork else pickle.dumps(state)
        self._ending = threading.Lock()
        self._status: int | None = None
        try:
            self._pid, self._wait = self._fork(state, requests, replies) if fork else self._spawn(requests, replies)
        finally:
            os.close(requests)
            os.close(replies)

    @property
    def is_alive(self) -> bool:
        return self._status is None

    def call(
        self, timeout: float | None, function: Callable[Concatenate[S, P], R], /, *arguments: P.args, **named: P.kwargs
    ) -> R:
        """Runs `function(state, ...)` there. Raises the CubebuildError that it raises, or WorkerLost."""
        request, is_late = pickle.dumps((function, arguments, named, timeout)), threading.Event()

        def expire() -> None:
            is_late.set()
            self.kill()

        for file in (self._stdout, self._stderr):
            file.seek(0)  # the worker shares this position
            file.truncate()
        timer = threading.Timer(threading.TIMEOUT_MAX if timeout is None else timeout, expire)
        timer.daemon = True
        timer.start()
        try:
            self._requests.write(self._first_message)
            self._first_message = b""
            _send(self._requests, request)
            reply: R | CubebuildError = pickle.loads(pickle.load(self._replies))
        except (EOFError, OSError, pickle.UnpicklingError):
            reply = WorkerLost(self._cause_of_death())
        finally:
            timer.cancel()
            timer.join()
        if is_late.is_set():
            raise WorkerTimeout(f"timed out after {timeout:g} s")
        if isinstance(reply, CubebuildError):
            raise reply
        return reply

    def printed(self) -> str:
        """What the last call wrote to standard output."""
        self._stdout.seek(0)
        text = self._stdout.read(_MOST_OUTPUT_BYTES).decode(errors="replace").rstrip()
        return text + "\n[more was printed]" if self._stdout.read(1) else text

    def kill(self) -> None:
        """A call in progress then raises WorkerLost."""
        with self._ending:
            if self._status is None:
                _kill_group(self._pid)
                self._status = self._wait()
                shutil.rmtree(self._scratch, ignore_errors=True)

    def close(self) -> None:
        self.kill()
        for file in (self._requests, self._replies, self._stdout, self._stderr):
            with suppress(OSError):  # a request may be half written
                file.close()

    def _spawn(self, requests: int, replies: int) -> tuple[int, Callable[[], int]]:
        # Windows passes on only the standard streams, so there the replies take the place of standard output.
        program = f"from {__name__} import main; main({replies if _IS_POSIX else 1}, {self._scratch!a})"
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            stdin=requests,
            stdout=self._stdout if _IS_POSIX else replies,
            stderr=self._stderr,
            pass_fds=[replies] if _IS_POSIX else [],
            env=environment(),
            start_new_session=_IS_POSIX,
        )
        return process.pid, process.wait

    def _fork(self, state: S, requests: int, replies: int) -> tuple[int, Callable[[], int]]:
        if pid := os.fork():
            return pid, lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        try:
            os.setsid()
            os.dup2(self._stdout.fileno(), 1)
            os.dup2(self._stderr.fileno(), 2)
            self._requests.close()  # or the pipe would stay open when the parent has gone
            _serve(lambda _: state, requests, replies, self._scratch)
        finally:
            os._exit(1)

    def _cause_of_death(self) -> str:
        self.kill()  # a process has its exit status before its pipes close, so this does not change that
        status = self._status or 0
        cause = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
        self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - _MOST_OUTPUT_BYTES))
        lines = self._stderr.read().decode(errors="replace").rstrip().splitlines()
        return "\n".join([f"crashed ({cause})", *lines[-_STDERR_LINES:]])


def environment() -> dict[str, str]:
    """Of a spawned worker, which imports from where this process does."""
    return _DEFAULTS | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"}


def main(replies: int, scratch: str) -> NoReturn:
    """Of a spawned worker. It first moves its pipes to where no library or compiler can use them by accident."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    own = os.dup(0), os.dup(replies)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, replies)
    _serve(pickle.load, *own, scratch)


def _serve(get_state: Callable[[IO[bytes]], object], request_pipe: int, reply_pipe: int, scratch: str) -> NoReturn:
    tempfile.tempdir = scratch
    requests, replies, waiting = os.fdopen(request_pipe, "rb"), os.fdopen(reply_pipe, "wb"), SimpleQueue[bytes]()

    def listen() -> None:
        """In a thread, to see the parent go even during a call."""
        try:
            while True:
                waiting.put(pickle.load(requests))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            _kill_group(os.getpid())

    try:
        state = get_state(requests)
        threading.Thread(target=listen, daemon=True).start()
        while True:
            _send(replies, pickle.dumps(_answer(state, waiting.get())))
    except BaseException:
        os.write(2, traceback.format_exc().encode(errors="replace"))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)


def _answer(state: object, request: bytes) -> object:
    function, arguments, named, timeout = pickle.loads(request)
    if timeout is not None:  # native code that holds the GIL would stop the listener; this timer needs no GIL
        faulthandler.dump_traceback_later(timeout + _GRACE_SECONDS, exit=True)
    try:
        return function(state, *arguments, **named)
    except CubebuildError as problem:
        return problem
    except Exception as problem:
        if os.environ.get("CUBEBUILD_DEBUG"):
            raise
        return CubebuildError(f"internal error: {type(problem).__name__}: {problem}")
    finally:
        if timeout is not None:
            faulthandler.cancel_dump_traceback_later()


def _send(pipe: IO[bytes], message: bytes) -> None:
    """Pickled once more, so that the reader finds its end without importing what it names."""
    pickle.dump(message, pipe)
    pipe.flush()


def _kill_group(pid: int) -> None:
    with suppress(OSError):  # a fork may not lead its group yet, and macOS refuses to signal a group of zombies
        if _IS_POSIX:
            os.killpg(pid, signal.SIGKILL)
    with suppress(OSError):
        os.kill(pid, signal.SIGKILL if _IS_POSIX else signal.SIGTERM)
