"""Keeps tensors of bytes and half-words in 32-bit words, for targets that address nothing smaller.

A word that one store fills is written whole. Other units may be writing the rest of any other, so that takes atomics:
for a scalar, and at the two ends of a run that starts within a word.
"""

from collections.abc import Sequence
from functools import cached_property, partial, reduce

from cubebuild.frontend.portable import Fixed
from cubebuild.ir import build, walk
from cubebuild.ir.constants import constant
from cubebuild.ir.effects import AtomicUpdate
from cubebuild.ir.nodes import Access, Apply, Block, Call, Comment, Expr, If, Load, Statement, Store
from cubebuild.ir.types import ELEMENTS, U32, Element, Type
from cubebuild.ir.variables import Variable
from cubebuild.passes.analysis.multiples import Multiples
from cubebuild.passes.analysis.preconditions import preconditions
from cubebuild.passes.context import portable
from cubebuild.passes.legalise.narrow_conversions import by_words
from cubebuild.passes.legalise.narrow_floats import decoded
from cubebuild.passes.legalise.storage import WORD, is_packed
from cubebuild.passes.legalise.word_fields import bytes_of, padding_of, stores_to_a_word
from cubebuild.passes.lower.bounds import flat_access, offset_of, offsets_of
from cubebuild.passes.rewriters import TargetRewriter

_BITS = 8 * WORD
_SHARED_ENDS = "Other units may be writing the rest of the first word and of the last."


class PackSubwords(TargetRewriter):
    """`promote` has left every such load under a cast to u32, and every such store over a cast from it."""

    def is_needed(self) -> bool:
        return any(map(self._is_packed, self.state.usage.arrays))

    def variable(self, variable: Variable) -> Variable:
        if not self._is_packed(variable):
            return variable
        words = variable.type.size // WORD
        return Variable(variable.kind._replace(use=""), Type(U32, words if words > 1 else None))

    def apply(self, expr: Apply) -> Expr:
        match expr:
            case Apply("cast", (Load(access) as load,)) if self._is_packed(access.array):
                return self._read(load)
        return super().apply(expr)

    def call(self, expr: Call) -> Expr:
        """What is decoded as it is read goes from its words to f32, where the target has a way."""
        match expr.args:
            case [Apply("cast", (Load(access) as load,)) as bits] if self._is_packed(access.array):
                for name, text in self.table.unpack.items():
                    if expr == decoded(bits, ELEMENTS[name]):
                        words = self._read_words(load) if load.type.line else self._read(load)
                        values = by_words(f"unpack_{name}", text, words)
                        return values if load.type.line else build.lane(values, 0)
        return super().call(expr)

    def block(self, block: Block) -> Block:
        """`split-vectors` has cut long runs into parts. Together they have only two ends."""
        with self.capture() as rewritten:
            position = 0
            while position < len(block):
                if parts := self._parts_of_a_run(block, position):
                    self._write_run(parts)
                    position += len(parts)
                elif together := stores_to_a_word(block, position):
                    self._write_fields(together)
                    position += len(together)
                else:
                    self.statement(block[position])
                    position += 1
        return tuple(rewritten)

    def statement(self, statement: Statement) -> None:
        if not (isinstance(statement, Store) and self._is_packed(statement.access.array)):
            super().statement(statement)
        elif statement.access.array.type.line:
            words = self._packed(statement.value)
            self.emit(Store(self.access(statement.access), words, statement.span))
        else:
            mask = int(statement.access.array.element.max)
            bits = self.reusable(_low_bits(self._lanes(statement.value), statement.access.array.element), "bits")
            word, shift = self._locate(statement.access)
            shift = self.reusable(shift, "shift")
            self._merge(word, build.apply("bit_not", _shl(constant(mask, U32), shift)), _shl(bits, shift))

    def _read(self, load: Load) -> Expr:
        item = load.type
        if item.line:
            return portable("conversions.unpack", Fixed(item), self._read_words(load), name=f"unpack_{item.tag}")
        word, shift = self._locate(load.access)
        return build.apply("bit_and", _shr(Load(word, Type(U32)), shift), item.element.max)

    def _read_words(self, load: Load) -> Expr:
        if load.access.array.type.line:
            access = self.access(load.access)
            return Load(access, access.array.type)
        count, access = load.type.size // WORD, self.access(load.access)
        if self._starts_a_word(load.access):
            first = self._word_at(load.access, access, offset_of(access), count > 1)
            return _joined([Load(_after(first, number), Type(U32)) for number in range(count)])
        at = self.reusable(offset_of(access), "at")
        first = self._word_at(load.access, access, at, count > 1)
        # Not the word after the first `count`: if the run does start a word, that one may be outside the tensor.
        last = self._word_at(load.access, access, build.plus(at, constant(load.type.lanes - 1, at.type.element)))
        words = [Load(each, Type(U32)) for each in (*(_after(first, number) for number in range(count)), last)]
        return portable("conversions.realigned", _joined(words[:-1]), words[-1], _shift_at(load.access, at))

    def _parts_of_a_run(self, block: Block, start: int) -> list[Store]:
        first = block[start]
        if not (isinstance(first, Store) and self._is_packed(first.access.array) and _is_run(first)):
            return []
        parts, lanes = [first], first.value.type.lanes
        for part in block[start + 1 :]:
            if not (isinstance(part, Store) and part.access.array == first.access.array and _is_run(part)):
                break
            if offsets_of(part.access) != offsets_of(_after(first.access, lanes)) or _reads_elsewhere(part):
                break
            parts.append(part)
            lanes += part.value.type.lanes
        return parts

    def _write_run(self, parts: Sequence[Store]) -> None:
        start, span, words = parts[0].access, parts[0].span, list[Expr]()
        for part in parts:
            packed = self.let("words", self._packed(part.value))
            words += [build.lane(packed, lane) for lane in range(packed.type.lanes)] if packed.type.line else [packed]
        access = self.access(start)
        is_aligned = self._starts_a_word(start)
        at = offset_of(access) if is_aligned else self.reusable(offset_of(access), "at")
        first = self._word_at(start, access, at, True)
        whole = tuple(Store(_after(first, number), word, span) for number, word in enumerate(words))
        if is_aligned:
            self.emit(*whole)
            return
        shift = self.reusable(_shift_at(start, at), "shift")
        with self.capture() as astride:
            rest = self.reusable(build.apply("sub", _BITS, shift), "rest")
            below = self.reusable(_shr(constant(int(U32.max), U32), rest), "below")
            self.emit(Comment(_SHARED_ENDS))
            self._merge(first, below, _shl(words[0], shift))
            for number in range(1, len(words)):
                word = build.apply("bit_or", _shr(words[number - 1], rest), _shl(words[number], shift))
                self.emit(Store(_after(first, number), word, span))
            self._merge(_after(first, len(words)), build.apply("bit_not", below), _shr(words[-1], rest))
        self.branch(If(build.apply("eq", shift, 0), whole, tuple(astride), span))

    def _write_fields(self, statements: Block) -> None:
        """If they are all the fields that their word holds, no other unit may be writing it."""
        stores, placed, written = list[Store](), list[Expr](), set[int]()
        for statement in statements:
            if not isinstance(statement, Store):
                self.statement(statement)
                continue
            own = bytes_of(statement.access, statement.value.type)
            bits = _low_bits(self._lanes(statement.value), statement.access.array.element)
            placed.append(_shl(bits, constant(8 * (own.start % WORD), U32)) if own.start % WORD else bits)
            stores.append(statement)
            written.update(own)
        first, start = stores[0].access, min(written) // WORD * WORD
        word, bits = self._locate(first)[0], reduce(partial(build.apply, "bit_or"), placed)
        others = [byte for byte in range(start, start + WORD) if byte not in written]
        kept = constant(sum(0xFF << 8 * (byte - start) for byte in others), U32)
        if not others:
            self.emit(Store(word, bits, stores[-1].span))
        elif all(self._is_padding(first, byte) for byte in others):
            padding = build.apply("bit_and", Load(word, Type(U32)), kept)
            self.emit(Store(word, build.apply("bit_or", padding, bits), stores[-1].span))
        else:
            self._merge(word, kept, self.reusable(bits, "bits"))

    def _is_padding(self, member: Access, byte: int) -> bool:
        assert member.array.kind.leaf is not None
        tensor = next(each for each in self.state.program.signature.buffers if each.name == member.array.name)
        return member.array.kind.leaf.offset + byte in padding_of(tensor.type.element)

    def _merge(self, word: Access, kept: Expr, bits: Expr) -> None:
        self.emit(AtomicUpdate("atomic_and", word, kept), AtomicUpdate("atomic_or", word, bits))

    def _lanes(self, stored: Expr) -> Expr:
        assert isinstance(stored, Apply | Load)
        return self.expr(stored.args[0]) if isinstance(stored, Apply) else self._read(stored)

    def _packed(self, stored: Expr) -> Expr:
        if isinstance(stored, Load):
            return self._read_words(stored)
        return portable("conversions.pack", Fixed(stored.type), self._lanes(stored), name=f"pack_{stored.type.tag}")

    def _locate(self, original: Access) -> tuple[Access, Expr]:
        """The word that holds a scalar, and the position of its lowest bit."""
        access = self.access(original)
        at = self.reusable(offset_of(access), "at")
        return self._word_at(original, access, at), _shift_at(original, at)

    def _word_at(self, original: Access, access: Access, at: Expr, is_reused: bool = False) -> Access:
        word = _shr(at, constant(_per_word(original).bit_length() - 1, at.type.element))
        return flat_access(access, self.reusable(word, "word") if is_reused else word)

    def _starts_a_word(self, run: Access) -> bool:
        return self._multiples.factor(offset_of(run)) >= _per_word(run)

    @cached_property
    def _multiples(self) -> Multiples:
        return Multiples(self.state.body, preconditions(self.state.program, self.grid))

    def _is_packed(self, array: Variable) -> bool:
        return is_packed(array, self.state)


def _low_bits(value: Expr, element: Element) -> Expr:
    is_masked = isinstance(value, Apply) and value.op == "bit_and" and build.number(value.args[1]) == element.max
    return value if is_masked else build.apply("bit_and", value, element.max)


def _per_word(access: Access) -> int:
    return WORD // access.array.element.size


def _shift_at(access: Access, at: Expr) -> Expr:
    within = build.apply("bit_and", build.cast(at, U32), _per_word(access) - 1)
    return build.apply("mul", within, access.array.element.bits)


def _is_run(store: Store) -> bool:
    return bool(store.value.type.line) and not store.access.array.type.line


def _reads_elsewhere(store: Store) -> bool:
    """Whether it reads its tensor anywhere but in its own place, and so must wait for the stores before it."""
    parts = (*walk.subexpressions(store.value), *walk.subexpressions(offset_of(store.access)))
    loads = (each for each in parts if isinstance(each, Load) and each.access.array == store.access.array)
    return any(offsets_of(each.access) != offsets_of(store.access) for each in loads)


def _after(access: Access, items: int) -> Access:
    offset = offset_of(access)
    return flat_access(access, build.plus(offset, constant(items, offset.type.element)))


def _joined(words: Sequence[Expr]) -> Expr:
    return build.line(words) if len(words) > 1 else words[0]


def _shl(value: Expr, count: Expr) -> Expr:
    return build.apply("raw_shl", value, count)


def _shr(value: Expr, count: Expr) -> Expr:
    return build.apply("raw_shr", value, count)
