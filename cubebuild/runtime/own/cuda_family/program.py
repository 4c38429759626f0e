"""One entry of a user's file, cut out of it for one architecture."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

from cubebuild.ir.sources import OwnSource, SourceFile
from cubebuild.runtime.errors import CompileError, DeviceLimit, NoSuchEntry
from cubebuild.runtime.own.cuda_family.language import Language, Vendor
from cubebuild.runtime.own.cuda_family.reading import Preprocessed, is_a_library, preprocessed
from cubebuild.runtime.own.cuda_family.shaking import DeviceCode
from cubebuild.runtime.own.cuda_family.signatures import declared, qualified
from cubebuild.runtime.own.cxx.declarations import Declaration
from cubebuild.runtime.own.cxx.tokens import Token, text_of, tokens_of

_UNDECLARED = re.compile(
    r"""identifier ["'](\w+)|has no member "(\w+)|no (?:member|template|type) named '(\w+)|unknown type name '(\w+)"""
    r"""|'(?:\w+::)*(\w+)'(?: in namespace \S+)? """
    r"""(?:was not declared|has not been declared|does not name|is not a member)"""
    r"""|arguments to '(\w+)|(name followed by "::"|namespace name$|open source file|file not found)"""
)  # fmt: skip
_FROM_A_LIBRARY = re.compile(
    r"(__|cu(da|blas|rand|fft|[A-Z])|CU(DA|B|[a-z])|hip|HIP|roc(prim|wmma)|nv|nccl|(tex|surf)[1-3C]|AT_|C10_|TORCH_).*"
    r"|at|c10|torch|thrust|std|cub"
)
_INTRINSIC = re.compile(r'identifier "__(?!builtin|nv_|half)[a-z]\w*(?<!_t)(?<!__)" is undefined')
_EXTENSIONS = {"__attribute__", "__typeof__", "typeof", "_Float16", "_Complex", "__PRETTY_FUNCTION__"}
_SCOPED = re.compile(r"""\b(std|cub|hipcub|cuda|cooperative_groups|wmma|__emu)\b[:"']|namespace "|no member named""")


def device_code(language: Language, file: SourceFile, architecture: str) -> tuple[Preprocessed, DeviceCode]:
    read = preprocessed(file, language.macros(architecture))
    return read, _device_code(read.text)


def switches(file: SourceFile) -> str:
    """The macros that are for the toolkit's headers, such as those with which PyTorch builds its extensions."""
    return "".join(f"#define {name} {value}\n" for name, value in file.defines if name.startswith("__CUDA_NO_"))


@lru_cache(4)
def _device_code(text: str) -> DeviceCode:
    return DeviceCode(tokens_of(text))


class Program:
    def __init__(self, language: Language, source: OwnSource, architecture: str) -> None:
        self.language, self.source, self.architecture = language, source, architecture
        self.read, self._code = device_code(language, source.file, architecture)
        name, bracket, arguments = (each.strip() for each in self._expanded(source.entry).partition("<"))
        self.kernel = self._kernel(name.removeprefix("::"), len(source.params))
        self.entry = f"::{qualified(self.kernel)}{bracket or '<>' * bool(self.kernel.template)}{arguments}"
        self.declarations = self._code.reached_from(tokens_of(self.entry), self.kernel)
        self.tokens = [token for each in self.declarations for token in each.tokens]
        self.words = {token.text for token in self.tokens} | {token.text for token in tokens_of(self.entry)}
        for first, second in pairwise(self.tokens):
            if (first.text, second.text) == ("<<", "<") and not second.is_spaced:
                raise DeviceLimit(f"{first.path}:{first.line}: a launch from the device is not emulated")

    def _expanded(self, text: str, within: frozenset[str] = frozenset()) -> str:
        """By the macros without parameters, as they stand at the end of the file."""

        def meaning(word: re.Match[str]) -> str:
            value = self.read.macros.get(word[0])
            return word[0] if value is None or word[0] in within else self._expanded(value, within | {word[0]})

        return re.sub(r"\w+", meaning, text)

    def _kernel(self, name: str, given: int) -> Declaration:
        """Its namespace may be left out, and the number of `params` chooses between overloads."""
        kernels = [each for each in self._code.kernels if each.template != []]
        found = [each for each in kernels if qualified(each) == name]
        found = found or [each for each in kernels if qualified(each).endswith(f"::{name}")]
        if len(found) > 1:
            found = [each for each in found if len(declared(each).formals) == given] or found
        path = self.source.file.path
        if not found:
            names = ", ".join(f"`{each}`" for each in dict.fromkeys(map(qualified, kernels))) or "none"
            raise NoSuchEntry(f"{path.name} has no kernel `{name}`; its kernels are {names}")
        if len(found) > 1:
            raise DeviceLimit(f"`{name}` could be any of {len(found)} kernels, which a spec cannot tell apart")
        return found[0]

    @property
    def standard(self) -> str:
        return "c++20" if self.words & {"concept", "requires", "consteval", "bit_cast", "remove_cvref_t"} else "c++17"

    @cached_property
    def variables(self) -> dict[str, bool]:
        """Those that the host may fill, and whether each is `__constant__`, and so useless unless it does."""
        found = {
            qualified(each, name): "__constant__" in each.specifiers and not each.is_initialised
            for each in self.declarations
            if each.kind == "variable" and each.specifiers & {"__constant__", "__device__", "__managed__"}
            if each.template is None and not each.specifiers & {"__shared__", "constexpr"}
            if "const" not in each.specifiers or not each.is_initialised
            for name in each.names
        }
        return dict(sorted(found.items(), key=lambda each: not each[1]))

    def machine_code(self, vendor: Vendor, names: Sequence[str] = ()) -> tuple[bytes, list[str]]:
        """With the symbols of the entry and of those variables."""
        return vendor.compile(self.device_code(vendor), [self.entry, *names], self.architecture, self.standard)

    def device_code(self, vendor: Vendor) -> str:
        opening = vendor.opening(self.words, self.read.includes)
        return switches(self.source.file) + opening + text_of(self._with_known_pragmas())

    def _with_known_pragmas(self) -> Iterator[Token]:
        """The preprocessor leaves the macros in `#pragma unroll`. It is a hint, so one that stays unknown goes."""
        for before, token in zip([None, None, *self.tokens], self.tokens, strict=False):
            if before and before.text == "_Pragma" and "unroll" in token.text:
                text = self._expanded(token.text)
                is_known = set(re.findall(r"\b[A-Za-z_]\w*", text)) <= self.words | {"unroll", "nounroll"}
                yield token._replace(text=text if is_known else '""')
            else:
                yield token

    def is_beyond(self, vendor: Vendor, refusal: CompileError) -> bool:
        """A compiler of device code alone lacks headers, and extensions of GCC's, that the full one has."""
        first = first_error(refusal)
        if "c10::" in str(refusal) or (_UNDECLARED.search(first) and not vendor.has_every_intrinsic):
            return True
        if _INTRINSIC.search(first) or "ptxas" in first or "static assert" in first:
            return False
        place = re.match(r"(.*?)(?:\((\d+)\)|:(\d+):\d+): ", first)
        if not place or place[1] == "__nv_name_map":  # which is where the entry is
            return self._lacks_a_name(first)
        line = int(place[2] or place[3])
        words = {each.text for each in self.tokens if each.line == line and each.path == place[1]}
        is_an_extension = bool(words & _EXTENSIONS) or re.search(r"\(\s*\{", str(refusal).split("\n\n")[0]) is not None
        is_elsewhere = not words and "instantiat" not in str(refusal)
        return is_elsewhere or is_an_extension or self._lacks_a_name(first)

    def may_be_a_gap(self, refusal: CompileError) -> bool:
        """Of the host's compiler, where no other has judged the text. Only syntax and names are surely wrong."""
        first = first_error(refusal)
        return self._lacks_a_name(first) if _UNDECLARED.search(first) else "error: expected" not in first

    def explained(self, refusal: CompileError, vendor: Vendor) -> CompileError:
        text = re.sub(r"^(.+)\((\d+)\): (?=\w*\s?error)", r"\1:\2:1: ", str(refusal), flags=re.MULTILINE)
        text = re.sub(r"^__nv_name_map\S* error", "in `entry`", text, flags=re.MULTILINE)
        first = re.split(r"\n(?=\n|\S+: error)", text[max(text.find(first_error(CompileError(text))), 0) :])[0]
        choice = "" if self.source.architecture else "; `--arch` chooses another"
        return CompileError(f"{first}\n{vendor.version} compiled it for {self.architecture}{choice}")

    def _lacks_a_name(self, first: str) -> bool:
        """Whether a compiler's first error may be for want of something that the user's own build has."""
        if not (found := _UNDECLARED.search(first)):
            return False
        name = next(filter(None, found.groups()))
        if _SCOPED.search(first) or _FROM_A_LIBRARY.fullmatch(name) or not name.isidentifier() or self.read.absent:
            return True
        return name.isupper() and any(map(is_a_library, self.read.includes))


def first_error(refusal: CompileError) -> str:
    lines = re.sub("[\u2018\u2019]", "'", str(refusal)).splitlines()
    return next((line for line in lines if re.search(r"\berror\b", line)), lines[0]).strip()
