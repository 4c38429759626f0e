"""Guesses a kernel's arguments, sizes and grid from its interface, and writes them as a spec that lacks `compute`."""

import json
import keyword
import math
import os
import re
import textwrap
from collections.abc import Callable
from pathlib import Path

from cubebuild.build.adoption.clues import Clues
from cubebuild.ir.sources import SourceFile
from cubebuild.ir.types import ELEMENTS, Element
from cubebuild.runtime.own.interface import Formal, Interface, ScalarField
from cubebuild.tables import BUILTINS

Reflect = Callable[[str], Interface | None]  # of a template's instance, if it compiles

_USUAL_CUBE = 128
_SIZE = re.compile(
    r"[bcdhklmntw]|n[a-z]?\d*|(n|num|max)_\w+|numel|\w*(rows?|cols?|columns|len|length|size|count|dim|width|height"
    r"|elem(ent)?s|channels|batch|tokens|particles|features|classes)|hidden\w*|d_model|vocab|(image|img)_?[wh]",
    re.IGNORECASE,
)
_STRIDE = re.compile(r"ld[a-z]?|s\d+|\w*(stride|pitch)\w*", re.IGNORECASE)
_OFFSET = re.compile(r"\w*(offset|_off)\w*", re.IGNORECASE)
_INNER = re.compile(
    r"\w*(cols?|columns|width|dim|hidden\w*|channels|features|classes|vocab\w*)|[cdw]|d_model|(image|img)_?w",
    re.IGNORECASE,
)
_VECTOR = re.compile(r"(weights?|w|bias|gamma|beta)(_ptr)?", re.IGNORECASE)
_CUBE_SIZE = re.compile(r"\w*(block|thread|group|wg)\w*|bs|nt", re.IGNORECASE)
_NO_INSTANCE = (
    "# That instance did not compile, so the types are guesses too. `adopt` takes another, such as 'k<float, 4>'."
)
_SPELT = {"double": "f64", "half": "f16", "bfloat": "bf16", "uint8|u(nsigned )?char": "u8", "int8|char": "i8"}
_SPELT |= {"uint64|size_t": "u64", "int64|long": "i64", "uint|unsigned": "u32", r"\bint": "i32", "bool": "bool"}
_LAST_SIZE = "\0"


def spec_name(kernel: Interface, file: Path) -> str:
    name = re.sub(r"<.*", "", kernel.entry).rpartition(":")[2]
    return _identifier(file.stem if name == "main" else name)


def draft(kernel: Interface, file: SourceFile, target: str, folder: Path, reflect: Reflect) -> str:
    """For a spec in that folder."""
    declared_in = Path(kernel.span.path) if Path(kernel.span.path).is_file() else file.path
    guess = _Guess(kernel, Clues(declared_in.read_text(encoding="utf-8-sig", errors="replace"), kernel), reflect)
    arrays = guess.clues.dynamic_arrays if guess.kernel.dynamic_arrays is None else guess.kernel.dynamic_arrays

    def relative(path: Path) -> str:
        return _quoted(Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix())

    source = {
        "file": relative(file.path),
        "entry": _quoted(guess.entry),
        "params": f"[{', '.join(guess.params)}]",
        "shared_bytes": arrays and _listed(["4 * CUBE_DIM"] * arrays),
        "defines": file.defines and _mapping({name: _quoted(value) for name, value in file.defines}),
        "include": file.include and f"[{', '.join(map(relative, file.include))}]",
    }
    inputs = [name for name, text in guess.args.items() if text.startswith("in")] or ["0"]
    outputs = [name for name, text in guess.args.items() if "out " in text] or ["y"]
    signature = "".join(filter(str.isprintable, " ".join(kernel.signature.split())))
    lines = [
        *textwrap.wrap(f"A first spec for {signature}", 120, initial_indent="# ", subsequent_indent="#     "),
        "# Its shapes, its grid and its test's sizes are guesses. Correct them, then write `compute`.",
        *([_NO_INSTANCE] if guess.lacks_an_instance else []),
        f"kernel: {_quoted(spec_name(kernel, file.path))}",
        *([f"variants: {_mapping(guess.variants)}"] if guess.variants else []),
        "args:" if guess.args else "args: {}",
        *(f"  {name}: {text}" for name, text in guess.args.items()),
        *([f"require: {guess.require}"] if guess.require else []),
        "",
        "# What the kernel must give, as in NumPy, with a line for each output.",
        "# compute: |",
        *(f"#   {name} = 2 * {inputs[0]}" for name in outputs),
        "",
        f"launch: {_mapping(guess.launch)}",
        "sources:",
        f"  {target}:",
        *(f"    {key}: {value}" for key, value in source.items() if value),
        "",
        "tests:",
        "  - name: random data",
        *([f"    sizes: {_mapping(guess.tested_sizes)}"] if guess.tested_sizes else []),
        *([f"    inputs: {_mapping(guess.inputs)}"] if guess.inputs else []),
    ]
    return "\n".join(lines) + "\n"


class _Guess:
    def __init__(self, kernel: Interface, clues: Clues, reflect: Reflect) -> None:
        self.kernel, self.clues = kernel, clues
        self.variants: dict[str, str] = {}
        self.args: dict[str, str] = {}
        self.inputs: dict[str, str] = {}
        self.sizes: list[str] = []
        self.axes: list[str] = []  # the sizes of accessors
        self.tensors: dict[str, Formal] = {}
        self.sides = clues.cube_dim()
        self.require, self.units = "", str(math.prod(self.sides or [_USUAL_CUBE]))
        self.tested = "1024"  # where the size must be whole cubes
        self.taken = {*ELEMENTS, *BUILTINS, "null", "true", "false", "nan", "inf"}
        self.entry, self.lacks_an_instance = self.instance(), False
        self.shapes: dict[str, list[str]] = {}  # those that the kernel's types fix
        if "<" in self.entry or clues.has_constant_memory:
            self.reflect(reflect)
        given = {formal.position: self.param(formal) for formal in self.kernel.formals if formal.is_used}
        self.launch = self.shapes_and_grid()
        params = (given.get(position, "null") for position in range(max(given, default=-1) + 1))
        self.params = [each.replace(_LAST_SIZE, self.sizes[-1]) for each in params]

    @property
    def tested_sizes(self) -> dict[str, str]:
        """The innermost is no multiple of a cube, unless the kernel has no size to check against."""
        *outer, last = self.sizes
        tested = self.tested if self.require else "[1, 300]" if len(outer) < 2 else "[1, 37]"
        sizes = {name: str(3 + 2 * axis) for axis, name in enumerate(outer)} | {last: tested}
        return {name: value for name, value in sizes.items() if name not in self.args}

    def fresh(self, wanted: str) -> str:
        name = _identifier(wanted)
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def instance(self) -> str:
        """Each parameter of a template becomes a variant, with the file's own value if it shows one."""
        stated, arguments = self.clues.template_arguments(), []
        for position, parameter in enumerate(self.kernel.template_parameters):
            declaration, _, default = parameter.partition("=")
            words = re.findall(r"\w+", declaration)
            value = stated[position] if position < len(stated) else default.strip()
            if default and not re.fullmatch(r"\d+|true|false", value) and words[0] not in ("typename", "class"):
                break
            arguments.append(name := self.fresh(words[-1] if len(words) > 1 else "T"))
            if words[0] in ("typename", "class"):
                self.variants[name] = "[f32]"
            elif "bool" in words:
                self.variants[name] = value if value in ("true", "false") else "false"
            else:
                is_cube = _CUBE_SIZE.fullmatch(name)
                self.variants[name] = value if value.isdecimal() else self.units if is_cube else "1"
                self.units = name if is_cube else self.units
        return f"{self.kernel.entry}<{', '.join(arguments)}>" if arguments else self.kernel.entry

    def reflect(self, reflect: Reflect) -> None:
        """Only what is compiled has layouts and variables. A template's own spellings tell which types vary."""
        values = {name: "float" if value == "[f32]" else value for name, value in self.variants.items()}
        name, bracket, arguments = self.entry.partition("<")
        instance = reflect(name + bracket + re.sub(r"\w+", lambda word: values.get(word[0], word[0]), arguments))
        self.lacks_an_instance = bool(bracket) and not instance
        if instance:
            spellings = {formal.name: formal.spelling for formal in self.kernel.formals}
            formals = (each._replace(spelling=spellings.get(each.name, each.spelling)) for each in instance.formals)
            self.kernel = instance._replace(formals=tuple(formals))

    def type_of(self, formal: Formal, element: Element | None) -> str:
        words = re.findall(r"\w+", formal.spelling)
        variant = next((name for name in words if self.variants.get(name) == "[f32]"), None)
        spelt = (name for word, name in _SPELT.items() if re.search(word, formal.spelling.partition("<")[0]))
        return variant or (element.name if element else next(spelt, "f32"))

    def param(self, formal: Formal) -> str:
        is_tensor = formal.kind == "either" and (formal.writable or formal.stride or len(formal.fields) > 32)
        if formal.spelling.startswith("variable") and formal.element and formal.size > formal.element.size:
            self.shapes[name := self.tensor(formal)] = [str(formal.size // formal.element.size)]
            return name
        if formal.kind == "buffer" or is_tensor:
            return self.tensor(formal)
        if "PackedTensorAccessor" in formal.spelling and formal.fields and (start := formal.fields[0].pointer):
            return self.accessor(formal._replace(element=start.element, writable=True), len(formal.fields) // 2)
        if not formal.fields:
            return self.scalar(formal.name, formal, None)
        values = [self.field(each, formal) for each in formal.fields]
        return values[0] if len(values) == 1 and not formal.fields[0].name else f"[{', '.join(values)}]"

    def tensor(self, formal: Formal) -> str:
        self.args[name := self.fresh(formal.name or "x")] = ""
        self.tensors[name] = formal
        return name

    def accessor(self, formal: Formal, rank: int) -> str:
        """PyTorch's, which holds a pointer, the sizes and the strides. Tensors are taken to share their last axes."""
        while len(self.axes) < rank:
            self.axes.insert(0, self.fresh(f"n{len(self.axes)}"))
            self.sizes.insert(0, self.axes[0])
        name, shape = self.tensor(formal), self.axes[-rank:]
        self.shapes[name] = shape
        strides = (" * ".join(shape[axis + 1 :]) or "1" for axis in range(rank))
        return f"[{', '.join([name, *shape, *strides])}]"

    def field(self, field: ScalarField, formal: Formal) -> str:
        if field.pointer:
            return self.param(field.pointer)
        return self.scalar(field.name or formal.name, formal, field.element)

    def scalar(self, wanted: str, formal: Formal, element: Element | None) -> str:
        wanted = _identifier(wanted if re.search(r"[A-Za-z]", wanted) else f"{formal.name}{wanted}")
        is_int = element.is_int if element else bool(re.search(r"int|size_t|long|short", formal.spelling))
        if is_int and _STRIDE.fullmatch(wanted):
            return _LAST_SIZE
        if is_int and (_OFFSET.fullmatch(wanted) or "pad" in wanted.lower()):
            return "0"
        if is_int and re.fullmatch(r"block_?(size|dim)", wanted, re.IGNORECASE):
            return "CUBE_DIM"
        name = self.fresh(wanted)
        if is_int and _SIZE.fullmatch(wanted) and len(self.sizes) < 4:
            self.sizes.append(name)
            return name
        self.args[name] = "i32" if is_int and not element else self.type_of(formal, element)
        if is_int or "eps" in name.lower():
            self.inputs[name] = "1" if is_int else "1e-5"
        return name

    def shapes_and_grid(self) -> dict[str, str]:
        by_unit, by_cube = self.clues.axes(of_units=True), self.clues.axes(of_units=False)
        sizes = self.sizes
        sizes.sort(key=lambda name: (bool(_INNER.fullmatch(name)), "col" in name))
        is_matmul = {name.lower() for name in sizes} == set("mnk") and len(self.tensors) == 3
        has_rows = by_cube and not (by_unit or is_matmul) and (len(sizes) > 1 or any(map(_INNER.fullmatch, sizes)))
        if not sizes:
            sizes.append(self.fresh("n"))
            self.require = "" if re.search(r"array<", self.kernel.signature) else f"{sizes[0]} % CUBE_DIM == 0"
        elif len(sizes) == 1 and has_rows:
            sizes.insert(0, self.fresh("rows"))
        shapes = {name: sizes[-1:] if _VECTOR.fullmatch(name) else list(sizes) for name in self.tensors}
        named, axes = {name.lower(): name for name in sizes}, list(sizes)
        if is_matmul:
            shapes = {name: [named[a] for a in each] for name, each in zip(shapes, ("mk", "kn", "mn"), strict=True)}
            axes = [named["m"], named["n"]]
        if not any(shape == sizes for shape in shapes.values()) and axes == sizes:
            shapes = dict.fromkeys(shapes, sizes)
        whole = [name for name, shape in shapes.items() if shape == sizes]
        for name, formal in self.tensors.items():
            is_by_row = has_rows and self.clues.is_by_cube(formal)
            if whole != [name] and (is_by_row or self.clues.is_single(formal)):  # one tensor must show the sizes
                shapes[name] = sizes[:-1] if is_by_row else ["1"]
                whole = [each for each in whole if each != name]
        shapes |= self.shapes
        for name, formal in self.tensors.items():
            type = self.type_of(formal, formal.element)
            lanes = [str(formal.lanes)] * (formal.lanes > 1 and name not in self.shapes)
            tensor = f"{type}[{', '.join(shapes[name] + lanes)}]"
            is_total = self.clues.is_a_total(formal)
            self.args[name] = f"out {tensor} zeroed" if is_total else f"{self.clues.direction(formal)} {tensor}"
        for name in sizes:
            if not any(name in shape for shape in shapes.values()):  # a size is what a shape has
                self.args[name], self.inputs[name] = "i32", self.tested
        is_flat = has_rows or max(by_unit, by_cube) < 2 or len(axes) < 2
        stated = self.kernel.cube_dim or (self.sides if self.sides[1:] else ())
        sides = [str(side) for side in stated] or ([self.units] if is_flat else ["16", "16"])
        while len(sides) > 1 and sides[-1] == "1":
            sides.pop()
        if self.clues.has_one_cube:
            self.require = self.require and f"{sizes[0]} == CUBE_DIM"
            self.tested = str(math.prod(int(self.variants.get(side, side)) for side in sides))
            return {"cube_dim": _listed(sides), "cubes": "1"}
        if has_rows:
            rows = axes[-2::-1] if by_cube == len(axes) - 1 else [" * ".join(axes[:-1])]
            return {"cube_dim": _listed(sides), "cubes": _listed(rows)}
        extent = [" * ".join(axes)] if is_flat else [axes[-1], " * ".join(axes[:-1])]
        return {"cube_dim": _listed(sides), "units": _listed(extent)}


def _identifier(text: str) -> str:
    name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")
    name = name if name[:1].isalpha() else f"x{name}"
    return f"{name}_" if keyword.iskeyword(name) else name


def _quoted(text: str) -> str:
    is_plain = re.fullmatch(r"(\.\./)*[A-Za-z_][\w./-]*|[1-9][0-9]*", text, re.ASCII)
    return text if is_plain and text.lower() not in ("null", "true", "false") else json.dumps(text, ensure_ascii=False)


def _listed(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"[{', '.join(items)}]"


def _mapping(entries: dict[str, str]) -> str:
    return f"{{{', '.join(f'{name}: {value}' for name, value in entries.items())}}}"
