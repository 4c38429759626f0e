"""The open files, and the checks that follow each edit."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from cubebuild.lsp.checking.checker import Checker, compilers
from cubebuild.lsp.pool import Pool
from cubebuild.lsp.reading.reader import Reader
from cubebuild.lsp.snapshot import Snapshot
from cubebuild.spec.reading.discovery import SUFFIXES
from cubebuild.support.diagnostics import CubebuildError, Diagnostic

_PAUSE_SECONDS = 0.03  # so that a burst of edits starts one check
_READING_SECONDS = 20


class OpenFile:
    def __init__(self, uri: str, path: Path, checker: Checker) -> None:
        self.uri, self.path, self.checker = uri, path, checker
        self.real_path = os.path.realpath(path)
        self.text, self.content, self.version = "", b"", 0
        self.kind: str | None = None  # as `Reader.kind` last gave it
        self.diagnostics: list[Diagnostic] = []  # which may lie in its libraries
        self.task: asyncio.Task[None] | None = None
        self.has_news = False  # an edit that the files which may use it have not heard of


class Workspace:
    def __init__(self, publish: Callable[[OpenFile], None]) -> None:
        self.files: dict[str, OpenFile] = {}  # by URI
        self.readers = Pool(Reader(), 2, _READING_SECONDS)
        self._compilers, self._publish, self._numbers = compilers(), publish, count()

    def edit(self, uri: str, path: Path, text: str, version: int) -> None:
        if path.suffix.lower() not in SUFFIXES:
            return
        if uri not in self.files:
            self.files[uri] = OpenFile(uri, path, Checker(self._compilers))
        file = self.files[uri]
        file.text, file.content, file.version = text, text.encode(errors="surrogatepass"), version
        self._restart(file, is_edited=True)

    def close(self, uri: str) -> None:
        if file := self.files.pop(uri, None):
            if file.task:
                file.task.cancel()
            if file.kind:
                file.diagnostics = []
                self._publish(file)
            if file.kind == "other":
                self.check_again()

    def check_again(self, but: OpenFile | None = None) -> None:
        """After a change to what the files may depend on. Their fingerprints tell which variants it touches."""
        for file in self.files.values():
            if file.kind and file is not but:
                self._restart(file, is_edited=False)

    def snapshot(self, file: OpenFile) -> Snapshot:
        texts = {each.real_path: each.content for each in (*self.files.values(), file) if each.kind or each is file}
        return Snapshot(file.path, texts, next(self._numbers))

    def stop(self) -> None:
        self.readers.close()
        self._compilers.close()

    def _restart(self, file: OpenFile, is_edited: bool) -> None:
        if file.task:
            file.task.cancel()
        file.has_news |= is_edited
        file.task = asyncio.create_task(self._check(file))

    async def _check(self, file: OpenFile) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        before = file.kind
        with suppress(CubebuildError, OSError):
            file.kind = await self.readers.call(Reader.kind, self.snapshot(file))
        has_news, file.has_news = file.has_news, False
        if has_news and "other" in (before, file.kind):
            self.check_again(but=file)
        if before or file.kind:
            file.diagnostics = await file.checker.check(self.snapshot(file)) if file.kind else []
            self._publish(file)
