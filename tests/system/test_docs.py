"""The manual is true: its specs and commands run, its links lead somewhere, and its lists are whole.

Each page is followed from the top in an empty folder. A block whose first line is `# PATH` is saved as that file. In a
`console` block, each `$` line is run and must end with status 0, or with that of its `# exits N`; the lines below it
must start lines of its output.
"""

import io
import re
import runpy
import shlex
from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path

import pytest
import typer
from commands import Done, cubebuild, write_spec
from tiers import slow
from toolchains import ROOT, require

from cubebuild.cli.app import _application
from cubebuild.frontend.builtins import intrinsics
from cubebuild.spec.reading import keys
from cubebuild.tables import BUILTINS
from cubebuild.tables.registry import Targets

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PAGES = [ROOT / name for name in ("CHANGELOG.md", "examples/README.md", "examples/llama/README.md")]

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:\{?#|//) ([\w/]+\.\w+)(?: -?#\})?\n")


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose_of(page):
    return BLOCK.sub("", text_of(page))


def words_in_code(*pages):
    spans = (span for page in pages for span in re.findall(r"`([^`]+)`", prose_of(page)))
    return {word for span in spans for word in re.findall(r"[-\w]+", span)}


def run(words):
    match words:
        case ["cubebuild", command, *options]:
            if command in ("verify", "tune", "bench"):
                require(*toolchains_for(options))
            return cubebuild(command, *options, *(["-j", 1] if command in ("gen", "verify", "prove") else []))
        case ["python", script]:
            text = Path(script).read_text(encoding="utf-8")
            require(*re.findall(r'target="(\w+)"', text), *["torch", "cpu"] * ("import torch" in text))
            with redirect_stdout(io.StringIO()) as out:
                runpy.run_path(script, run_name="__main__")
            return Done(0, out.getvalue(), "")
        case ["cat", path]:
            return Done(0, Path(path).read_text(encoding="utf-8"), "")
    pytest.fail(f"this test cannot run `{shlex.join(words)}`; put it in an `sh` block")


def toolchains_for(options):
    named = [name for flag, value in pairwise(options) if flag == "-t" for name in value.split(",")]
    assert named, "name the targets with -t, so that the page reads the same on every machine"
    return [Targets().get(name).runner for name in named if name != "sim"]


def follow(session):
    for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        done = run(shlex.split(command, comments=True))
        status = re.search(r"# exits (\d+)$", command)
        assert done.status == (int(status[1]) if status else 0), f"{command}\n{done.out}{done.err}"
        printed = (done.out + done.err).splitlines()
        missing = [line for line in shown if not any(each.startswith(line) for each in printed)]
        assert not missing, f"{command}\n{done.out}{done.err}"


@pytest.mark.parametrize(
    "page", [pytest.param(page, id=page.stem, marks=[] if page.stem == "README" else slow) for page in PAGES]
)
def test_the_specs_and_commands_of_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, content in BLOCK.findall(text_of(page)):
        if language == "console":
            follow(content)
        elif name := FILE_NAME.match(content):
            write_spec(tmp_path, content, name[1])
        else:
            assert not re.match("kernel:|library:", content), "start a spec with `# specs/NAME.yaml`"
    if Path("specs").exists():
        follow("$ cubebuild check")


def test_the_readme_shows_the_source_that_its_spec_gives(tmp_path):
    blocks = dict(BLOCK.findall(text_of("README.md")))
    assert cubebuild("gen", write_spec(tmp_path, blocks["yaml"]), "-t", "cuda", "-o", tmp_path).status == 0
    assert (tmp_path / "cuda/saxpy_f16.cu").read_text(encoding="utf-8").endswith(blocks["cuda"])


@pytest.mark.parametrize("page", [*PAGES, *OTHER_PAGES], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_paths_lead_somewhere(page):
    prose = prose_of(page)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", prose)):
        destination = page.parent / path if path else page
        assert destination.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(destination), re.MULTILINE)
            assert anchor in [re.sub(r"[^-\w ]", "", each.lower()).replace(" ", "-") for each in headings], path
    for path in re.findall(r"\b(?:benchmarks|tests|cubebuild|specs/(?:lib|tables|kernels))/[\w/]+\.\w+", prose):
        assert (ROOT / path).exists(), path


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[[^]]+\]\(docs/(\S+)\)", text_of("README.md"), re.MULTILINE)
    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_the_catalogue_has_every_kernel_and_library():
    shipped = [*ROOT.glob("specs/kernels/**/*.yaml"), *ROOT.glob("specs/lib/*.yaml")]
    links = {f"[`{path.stem}`](../{path.relative_to(ROOT).as_posix()})" for path in shipped}
    assert {link for link in links if link not in text_of("docs/kernels.md")} == set()


def test_the_reference_has_every_key_builtin_and_function():
    models = (keys.KernelKeys, keys.LaunchKeys, keys.LibraryKeys)
    assert {key for model in models for key in model.model_fields} <= words_in_code("docs/spec.md")
    assert keys.CaseKeys.model_fields.keys() <= words_in_code("docs/tests.md")
    assert keys.SourceKeys.model_fields.keys() <= words_in_code("docs/sources.md")
    assert keys.StrategyKeys.model_fields.keys() <= words_in_code("docs/strategies.md")
    names = {*intrinsics.public(), *(re.sub("_[XYZ]$", "", name) for name in BUILTINS)}
    assert names <= words_in_code("docs/spec.md", "docs/types.md", "docs/tensor-cores.md")


def test_the_table_of_commands_has_every_option():
    rows = dict(re.findall(r"^\| \[?`([a-z]+)(.*)", text_of("docs/commands.md"), re.MULTILINE))
    for name, command in typer.main.get_command(_application([])).commands.items():
        options = [parameter.opts for parameter in command.params if parameter.opts[0].startswith("-")]
        assert [each for each in options if not set(each) & set(re.findall(r"[-\w]+", rows[name]))] == [], name
