"""Renders a target's shell: the Jinja template that puts the printed parts of a file together."""

import marshal
import traceback
from collections.abc import MutableMapping
from functools import cache
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from cubebuild.support.cache import cached
from cubebuild.support.diagnostics import Span, error
from cubebuild.support.resources import TARGETS
from cubebuild.tables.target import SHELL, Target

_OPTIONS: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "keep_trailing_newline": True}


def render(target: Target, template: str = SHELL, /, **parts: object) -> str:
    try:
        return _environment(target.folders).get_template(template).render(**parts)
    except jinja2.TemplateError as problem:
        what = f"there is no template `{problem}`" if isinstance(problem, jinja2.TemplateNotFound) else problem.message
        span = _place_of(problem, target.folders[0] / template)
        raise error(f"in the template of `{target.name}`: {what}", span) from None
    except (ArithmeticError, LookupError, OSError, RecursionError, TypeError, ValueError) as problem:
        # Jinja passes on what reading a template, or an expression in it, raises.
        span = _place_of(problem, target.folders[0] / template)
        raise error(f"in the template of `{target.name}`: {problem}", span) from problem


def _place_of(problem: Exception, outermost: Path) -> Span:
    """Jinja puts the lines of templates into the traceback."""
    frames = [each for each in traceback.extract_tb(problem.__traceback__) if each.filename.endswith(".j2")]
    return Span(frames[-1].filename, frames[-1].lineno or 1, 1) if frames else Span(str(outermost), 1, 1)


class _Sandbox(SandboxedEnvironment):
    """Jinja's keeps a template from Python's internals. The methods of a path would still reach any file."""

    def is_safe_attribute(self, obj: object, attr: str, value: object) -> bool:
        return not isinstance(obj, Path) and super().is_safe_attribute(obj, attr, value)


class _CachingLoader(jinja2.FileSystemLoader):
    """Compiling a template takes longer than rendering a dozen files. Jinja's own cache would load a pickle."""

    def load(
        self, environment: jinja2.Environment, name: str, globals: MutableMapping[str, Any] | None = None
    ) -> jinja2.Template:
        source, path, _ = self.get_source(environment, name)
        compiler = f"jinja {jinja2.__version__} for {MAGIC_NUMBER.hex()}"
        options = [name, path, repr(_OPTIONS), f"sandboxed={environment.sandboxed}"]
        code = cached(compiler, options, source, lambda: marshal.dumps(environment.compile(source, name, path)))
        return environment.template_class.from_code(environment, marshal.loads(code), globals or {})


@cache
def _environment(folders: tuple[Path, ...]) -> jinja2.Environment:
    loader = _CachingLoader(folders, encoding="utf-8-sig")
    if all(folder.parent == TARGETS for folder in folders):
        return jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined, cache_size=-1, **_OPTIONS)
    # A project's templates may come with a stranger's pull request, and can be edited while `gen --watch` runs.
    return _Sandbox(loader=loader, undefined=jinja2.StrictUndefined, cache_size=0, **_OPTIONS)
