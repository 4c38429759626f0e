"""Device code as a library for the host, and what that tells of a kernel's interface."""

import re
from collections.abc import Sequence, Set
from dataclasses import replace

from cubebuild.ir.sources import SourceFile
from cubebuild.runtime.errors import CompileError, NotEmulated, Unavailable
from cubebuild.runtime.own.cuda_family.language import Language
from cubebuild.runtime.own.cuda_family.libcu import libcu_headers
from cubebuild.runtime.own.cuda_family.program import Program, device_code, switches
from cubebuild.runtime.own.cuda_family.reading import Preprocessed, is_a_library
from cubebuild.runtime.own.cuda_family.rewriting import for_the_host, is_a_dynamic_array
from cubebuild.runtime.own.cuda_family.signatures import declared, qualified, variable_as_formal, with_types
from cubebuild.runtime.own.cuda_family.variables import Variables
from cubebuild.runtime.own.cxx.declarations import Declaration
from cubebuild.runtime.own.cxx.divergence import with_paths
from cubebuild.runtime.own.cxx.dwarf import CType, DebugInfo
from cubebuild.runtime.own.cxx.tokens import text_of, tokens_of, with_returns_marked
from cubebuild.runtime.own.cxx.unset import with_unset_locals_marked
from cubebuild.runtime.own.interface import Interface
from cubebuild.runtime.toolchains.cc import Library
from cubebuild.runtime.toolchains.cxx import SPOILED_LOCALS, CxxCompiler
from cubebuild.support.resources import TARGETS

_OPTIONS = ("-g", "-gdwarf-4", "-fwrapv", "-fpermissive")
_CHECKS = "-fsanitize=alignment,shift-exponent,float-cast-overflow,integer-divide-by-zero,return"
_EXPORT = 'extern "C" __attribute__((used, visibility("default")))'
_NARROW = re.compile(r"fp16|bf16|bfloat16|fp[468]\b|mma\.h|cub/|torch/|ATen/|c10/")
# NVIDIA's own, which run on the host.
_PORTABLE = re.compile(r"cuda_fp[468]\.h|cuComplex\.h|math_constants\.h|cuda/(std/\w+|functional|atomic|cmath)")
_IN_THE_PRELUDE = re.compile(
    r"::(is_(same|integral|floating_point|arithmetic|signed|unsigned|pointer)|enable_if|conditional|remove_\w+|decay"
    r"|numeric_limits|(true|false)_type|integral_constant|move|forward|declval|m(in|ax)|u?int\d+)(_[tv])?|::size_t"
)
_OF_A_LIST = re.compile(r"std :: (m(in|ax) \( \{|initializer_list)")  # the prelude's take only two values
_BY_WAY_OF_OTHERS = {"tuple": "tuple", "array": "array", "plus": "functional", "clamp": "algorithm"}  # as of those:
_FOR_THE_HOST = re.compile(
    r"(io|[fso]|i)stream|io(s|sfwd|manip)|string|vector|(unordered_)?(map|set)|list|deque|queue|stack|memory|random|regex"
    r"|thread|mutex|shared_mutex|future|condition_variable|chrono|filesystem|stdexcept|exception|c?assert(\.h)?"
    r"|mma\.h|cooperative_groups\.h|vector_types\.h"
)


def compiler_for(language: Language) -> CxxCompiler:
    """Where there is no emulator to take one from."""
    folders = [TARGETS / language.name / "emulation", TARGETS / "_emulation"]
    try:
        vendor = language.vendor()
    except Unavailable:
        return CxxCompiler(folders)
    return CxxCompiler(folders, vendor.headers, vendor.version)


def runnable(program: Program, compiler: CxxCompiler) -> Library:
    """With the entry point `own`."""
    arrays = {qualified(each, name) for each in program.declarations if is_a_dynamic_array(each) for name in each.names}
    steps = ["__emu::begin_unit()", *(f"__emu::point_at_dynamic_array(::{name})" for name in sorted(arrays))]
    steps += ["__emu::ptx::begin_unit()"] * _has_ptx(program.language, program.words)
    ending = f"__EMU_ENTRY_AS(own, {', '.join(steps)}, __emu::call(&{program.entry}))\n"
    return _library(program, compiler.spoiling, program.declarations, ending)


def described(program: Program, compiler: CxxCompiler) -> Library:
    """With no code, so it compiles even if the kernel cannot be emulated."""
    return _library(program, compiler, [_without_body(each) for each in program.declarations], "")


def interface_of(program: Program, library: Library) -> tuple[Interface, Variables]:
    """Variables follow the parameters: those that need a value, then as many others as `params` has room for."""
    info, source = DebugInfo(library.image), program.source
    interface = with_types(declared(program.kernel), _pointee(info, "__emu_signature_0"))._replace(entry=source.entry)
    variables = {name: _pointee(info, f"__emu_variable_{number}") for number, name in enumerate(program.variables)}
    formals = list(interface.formals)
    for name, is_needed in program.variables.items():
        if name not in dict(source.constants) and (is_needed or len(formals) < len(source.params)):
            formals.append(variable_as_formal(name, len(formals), variables[name]))
    if extra := ", ".join(each.name for each in formals[len(interface.formals) :]):
        interface = interface._replace(signature=f"{interface.signature}`, followed by the variables `{extra}")
    filled = Variables(source, formals[len(interface.formals) :], variables)
    return interface._replace(formals=tuple(formals)), filled


def kernels_in(language: Language, file: SourceFile) -> list[Interface]:
    architecture = language.architectures[0]
    read, code = device_code(language, file, architecture)
    kernels = [each for each in code.kernels if each.template != []]
    interfaces = {kernel: declared(kernel) for kernel in kernels}
    names = [each.entry for each in interfaces.values()]
    plain = [each for each in kernels if each.template is None and names.count(qualified(each)) == 1]
    if plain:
        entries = [f"::{qualified(each)}" for each in plain]
        types = tokens_of(" ".join(entries))
        reached = [_without_body(each) for each in code.reached_from(types, *plain)]
        text = _text(language, architecture, read, reached, entries)
        try:
            info = DebugInfo(_options(compiler_for(language), "c++17").load(*text).image)
            for number, kernel in enumerate(plain):
                interfaces[kernel] = with_types(interfaces[kernel], _pointee(info, f"__emu_signature_{number}"))
        except (CompileError, NotEmulated):
            pass  # a list with no types is still of use, and `verify` will say what is wrong
    return list(interfaces.values())


def _pointee(info: DebugInfo, variable: str) -> CType:
    return info.type_of(variable).target or CType("void")


def _without_body(each: Declaration) -> Declaration:
    if each.kind != "function" or not each.body or each.specifiers & {"constexpr", "consteval", "auto"}:
        return each
    return replace(each, tokens=[*each.tokens[: each.body.start], each.tokens[-1]], body=slice(each.body.start, 0))


def _options(compiler: CxxCompiler, standard: str) -> CxxCompiler:
    clang = ("-fstandalone-debug", "-Wno-everything", "-fno-sanitize-link-runtime")
    gcc = ("-fno-var-tracking", "-fno-var-tracking-assignments")  # only types and lines are read
    checks = [_CHECKS, *[SPOILED_LOCALS] * compiler.can_spoil_locals]
    return compiler.with_options(*_OPTIONS, *checks, f"-std={standard}", *(clang if compiler.is_clang else gcc))


def _library(program: Program, compiler: CxxCompiler, declarations: Sequence[Declaration], ending: str) -> Library:
    exports = (f"{_EXPORT} auto *const __emu_variable_{at} = &::{name};\n" for at, name in enumerate(program.variables))
    arguments = program.language, program.architecture, program.read, declarations, [program.entry]
    prelude, files = _text(*arguments, "".join(exports) + ending)
    return _options(compiler, program.standard).load(switches(program.source.file) + prelude, files)


def _has_ptx(language: Language, words: Set[str]) -> bool:
    return language.name == "cuda" and any(word.strip("_") == "asm" or word.startswith("__pipeline") for word in words)


def _text(
    language: Language,
    architecture: str,
    read: Preprocessed,
    declarations: Sequence[Declaration],
    entries: Sequence[str],
    ending: str = "",
) -> tuple[str, dict[str, str]]:
    """A prelude, of which there are few enough to precompile, and the rest."""
    words = {token.text for each in declarations for token in each.tokens}
    words |= {token.text for token in tokens_of(" ".join(entries))}
    prelude = ["own/prelude.h"]
    if any(map(_NARROW.search, read.includes)) or words & {"__half", "__half2", "__hip_bfloat16", "__nv_bfloat16"}:
        prelude.append("own/narrow_floats.h")
    in_order = [token.text for each in declarations for token in each.tokens]
    needs_more = _needs_more_of_std(in_order)
    headers = [name for name in read.includes if _is_needed(name, words, needs_more)]
    headers += libcu_headers(words, read.includes)
    headers += ["own/groups.h"] * ("cooperative_groups" in words)
    headers += ["own/wmma.h"] * ("nvcuda" in words and "mma.h" in read.includes)
    headers += ["own/ptx.h"] * _has_ptx(language, words)
    headers += [name for word, name in _BY_WAY_OF_OTHERS.items() if word in words and "std" in words]
    headers += ["algorithm"] * bool(_OF_A_LIST.search(" ".join(in_order)))
    main = f"constexpr int warpSize = {language.plane_dim(architecture)};\n" + _including(headers)
    if (cub := "hipcub" if language.name == "hip" else "cub") in words:
        main += f"#define cub {cub}\n#include <own/cub_cubes.h>\n#undef cub\n"
    tokens = with_paths(with_unset_locals_marked([*for_the_host(declarations)]), language.on_active_lanes)
    main += text_of(with_returns_marked(tokens)) + '#line 1 "entry"\n'
    for number, entry in enumerate(entries):
        main += f"{_EXPORT} const auto __emu_signature_{number} = __emu::signature(&{entry});\n"
    return "".join(f"#include <{name}>\n" for name in prelude), {"main.cpp": f"{main}{ending}// {read.digest}\n"}


def _needs_more_of_std(words: Sequence[str]) -> bool:
    """Than the prelude has. After `using namespace std`, any name may be from it."""
    return any(
        word == "std" and not _IN_THE_PRELUDE.fullmatch("".join(words[at + 1 : at + 3]))
        for at, word in enumerate(words)
    )


def _is_needed(header: str, words: Set[str], needs_more_of_std: bool) -> bool:
    """Parsing these is most of the time that a kernel takes to compile."""
    if header.startswith("cuda/"):
        return "cuda" in words and bool(_PORTABLE.fullmatch(header))
    if _PORTABLE.fullmatch(header):
        return any(re.match(r"__nv_(fp[468]|cvt_)|CUDART_|(make_)?cu(Float|Double|C)", word) for word in words)
    if is_a_library(header) or _FOR_THE_HOST.fullmatch(header):
        return False
    return "." in header or "/" in header or needs_more_of_std


def _including(headers: Sequence[str]) -> str:
    return "".join(f"#if __has_include(<{name}>)\n#include <{name}>\n#endif\n" for name in headers)
