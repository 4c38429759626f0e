"""Identifiers for generated code: the author's own, changed only where they would clash."""

import re
import unicodedata
from collections.abc import Container, Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain, count

from cubebuild.ir.scalars import as_identifier
from cubebuild.tables.target import Target, TargetFile

_WORD = re.compile(r"(?<![\w.%])[A-Za-z_]\w*")


class ReservedNames:
    """A set of identifiers, which a target's table gives as words and regular expressions."""

    def __init__(self, text: str) -> None:
        entries = text.split()
        self._words = set(filter(str.isidentifier, entries))
        self._pattern = re.compile("|".join(entry for entry in entries if not entry.isidentifier()))

    def __contains__(self, name: str) -> bool:
        return name in self._words or self._pattern.fullmatch(name) is not None


@cache
def _word_lists(target: Target) -> tuple[ReservedNames, ReservedNames]:
    return ReservedNames(f"{target.table.reserved} {_spelt_words(target.table)}"), ReservedNames(target.table.library)


class Namer:
    def __init__(self, target: Target) -> None:
        self._reserved, self._library = _word_lists(target)
        self._names: dict[Hashable, str] = {}
        self._taken: dict[str, Hashable] = {}

    def __getitem__(self, key: Hashable) -> str:
        return self._names[key]

    def declare(self, key: Hashable, wanted: str, *, file_level: bool = False) -> str:
        """Gives `key` a name like `wanted` that is not reserved and shadows no other."""

        def is_refused(name: str) -> bool:
            return name in self._reserved or (file_level and name in self._library)

        base = _identifier(wanted)
        if is_refused(f"{base}_2"):  # its prefix is reserved, so no suffix would help
            base = f"my_{base}"
        candidates = chain([f"{base}_" if is_refused(base) else base], (f"{base}_{number}" for number in count(2)))
        name = self._names[key] = next(name for name in candidates if name not in self._taken)
        self._taken[name] = key
        return name

    def alias(self, key: Hashable, name: str) -> None:
        self._names[key] = name

    @contextmanager
    def scope(self, hiding: Container[Hashable] = ()) -> Iterator[None]:
        """A nested scope. Its names may shadow those of `hiding`, to which it never refers."""
        outer = self._taken
        self._taken = {name: key for name, key in outer.items() if key not in hiding} if hiding else dict(outer)
        yield
        self._taken = outer


def _spelt_words(table: TargetFile) -> str:
    """Every word that the table's spellings use, none of which a name may hide."""
    texts: list[object] = [*table.syntax.values(), *table.builtins.values(), table.lines.splat, table.lines.build]
    for section in (table.operations, table.fast_operations, table.casts, table.saturating_casts, table.bitcasts):
        for spelling in section.values():
            texts += spelling.values() if isinstance(spelling, dict) else [spelling]
    for row in filter(None, table.types.values()):
        texts += (row.name, row.lowest, row.inf, row.nan, *(row.line.replace("{n}", n) for n in ("2", "4", "8", "16")))
    spelt = (text for text in texts if isinstance(text, str) and not text.startswith("use "))
    return " ".join(words_in(*(re.sub(r"\{\w+\}", "0", text) for text in spelt)))


def words_in(*pieces: str) -> set[str]:
    """The identifiers in code, outside comments and strings. A template defines only the helpers named there."""
    return set(_WORD.findall(re.sub(r'//.*|"[^"\n]*"', "", "\n".join(pieces))))


def _identifier(name: str) -> str:
    """ASCII, and free of the underscores that C, GLSL and WGSL keep for themselves."""
    name = as_identifier(name)
    if not name.isascii():
        letters = unicodedata.normalize("NFKD", name.replace("ß", "ss"))
        name = "".join(_in_ascii(letter) for letter in letters if not unicodedata.combining(letter))
    name = re.sub("[_.]+", "_", name).strip("_") or "i"
    return f"n{name}" if name[0].isdigit() else name


def _in_ascii(letter: str) -> str:
    if letter.isascii():
        return letter
    description = unicodedata.name(letter, "").split()
    return description[-1].lower() if description[:1] == ["GREEK"] else f"u{ord(letter):04x}"
