"""What `gen` is asked for, and what it makes of one spec. All of it is plain data, to be remembered between runs."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from cubebuild.project.config import Config
from cubebuild.project.paths import Pins, target_names
from cubebuild.support.diagnostics import Diagnostic, Span

FORMAT = 2  # the latest. A manifest has the earliest that can hold its records
MANIFEST = "manifest.json"
TUNED = "_tuned"  # ends the symbol of a locked winner

Plain = bool | int | float | str
Digests = dict[str, bytes]  # by path


class Launcher(NamedTuple):
    host: str  # as `--host` names it
    suffixes: tuple[str, ...]  # of its files, each from the target's template launcherSUFFIX.j2
    devices: tuple[Literal["cpu", "gpu"], ...] = ("gpu",)  # the kinds that it may find itself on
    vector_lanes: tuple[int, ...] = ()  # the widths of registers that it can tell apart
    common: tuple[str, ...] = ()  # files that all the target's launchers share, each from the template NAME.j2
    takes_any_address: bool = False  # the API leaves a tensor's alignment to the kernel, so a choice may depend on it
    words: str = ""  # the target whose reserved words are those of its language, if its own target's are not

    def names_for(self, kernel: str) -> tuple[str, ...]:
        return *(kernel + suffix for suffix in self.suffixes), *self.common


_EMBEDDING = (".h", ".host.c", ".sources.h")
_RUNTIME, _THREADS = "cubebuild-runtime", "cubebuild-threads"  # no kernel's name has a hyphen

# By runner, since a launcher calls the same API.
LAUNCHERS = {
    "cpu": Launcher(
        "c", (".h", ".host.c"), ("cpu",), (4, 8, 16), (f"{_THREADS}.h", f"{_THREADS}.c"), takes_any_address=True
    ),
    "opencl": Launcher("c", _EMBEDDING, ("cpu", "gpu"), (4, 8, 16)),
    "cuda": Launcher("c", (".h", ".host.cu"), takes_any_address=True),
    "hip": Launcher("c", (".h", ".host.hip"), takes_any_address=True),
    "metal": Launcher("c", _EMBEDDING, common=(f"{_RUNTIME}.h", f"{_RUNTIME}.m"), takes_any_address=True, words="cpu"),
    "vulkan": Launcher("c", _EMBEDDING, ("cpu", "gpu"), common=(f"{_RUNTIME}.h", f"{_RUNTIME}.c"), words="cpu"),
    "wgsl": Launcher("js", (".mjs", ".d.mts", ".sources.mjs"), ("cpu", "gpu")),
}
HOSTS = tuple(dict.fromkeys(launcher.host for launcher in LAUNCHERS.values()))


class Flags(NamedTuple):
    """Every option that changes a file's content. A change to any of them rebuilds everything."""

    pins: Pins = {}
    architectures: tuple[str, ...] = ()
    spirv: bool = False
    hosts: tuple[str, ...] = ()
    tuned_for: str | None = None  # a device of the lock files
    optimise: bool = True
    line_root: str | None = None  # with line directives, the folder from which they name a spec


class Request(NamedTuple):
    paths: Sequence[Path]
    folder: Path
    named_targets: Sequence[str] = ()  # what one of these cannot express is an error rather than a warning
    flags: Flags = Flags()
    config: Config = Config()
    check: bool = False  # work out the changes, and make none
    jobs: int = 1

    @property
    def targets(self) -> Sequence[str]:
        return self.named_targets or self.config.targets or target_names(self.paths)


class ManifestEntry(NamedTuple):
    """A record of the manifest."""

    kernel: str
    symbol: str
    target: str
    strategy: str | None
    variant: dict[str, Plain]
    paths: tuple[str, ...]  # within the output folder; none if nothing is generated for the variant
    text: str  # as the manifest has it
    shared_bytes: tuple[int, ...] = ()  # of each launch
    own_files: tuple[str, ...] = ()  # the user's that it launches, from the output folder
    format: int = 1


class TargetBuild(NamedTuple):
    """One kernel on one target."""

    inputs: Digests  # the folders of the target and of those that it extends
    outputs: Digests
    entries: tuple[ManifestEntry, ...]
    warnings: tuple[Diagnostic, ...]
    refusals: tuple[Diagnostic, ...]  # what the target cannot express


class KernelSummary(NamedTuple):
    """What `gen` must know of a kernel on all targets alike."""

    name: str
    span: Span
    symbols: tuple[str, ...]
    pinned: dict[str, list[Plain | None]]  # for each of its names that `--set` gives, the values that are left
    is_strategy_pinned: bool
    pins_met: tuple[tuple[str, str], ...]
    own_files: tuple[str, ...] = ()  # all that its `sources` name


class SpecBuild(NamedTuple):
    inputs: Digests  # the spec, its libraries and its data
    kernel: KernelSummary | None  # None for a library, a table or a target's file
    parts: dict[str, TargetBuild]  # by target


def manifest_text(entries: Iterable[ManifestEntry]) -> bytes:
    """Joined from finished records: to dump ten thousand models would take longer than all else in an idle run."""
    ordered = sorted(entries, key=lambda entry: entry[:3])

    def listed(texts: list[str]) -> str:
        return "[\n" + ",\n".join(texts) + "\n  ]" if texts else "[]"

    files = listed([entry.text for entry in ordered if entry.paths and not entry.own_files])
    unsupported = listed([entry.text for entry in ordered if not entry.paths and not entry.own_files])
    own = [entry.text for entry in ordered if entry.own_files]
    sources = f',\n  "sources": {listed(own)}' if own else ""
    version = max((entry.format for entry in ordered), default=1)
    return f'{{\n  "format": {version},\n  "files": {files},\n  "unsupported": {unsupported}{sources}\n}}\n'.encode()
