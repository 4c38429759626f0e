"""The files with which `init` starts a project."""

import json
import os
import re
from pathlib import Path

import jinja2

from cubebuild.build.origin import Origin
from cubebuild.build.schemas import SCHEMA_FOLDER, schema_files
from cubebuild.project.config import Config
from cubebuild.project.config_file import read_config
from cubebuild.project.paths import target_names
from cubebuild.spec.reading.discovery import CONFIG, yaml_files

_STARTER = Path(__file__).with_name("starter")


def starter_files(root: Path, origin: Origin | None) -> dict[Path, bytes]:
    """A project that has specs already gets no example, and one that has a config is laid out by it."""
    config, top = _config(root), _top_of_repository(root)
    inside = root.resolve().relative_to(top.resolve()).parts
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_STARTER),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    values: dict[str, object] = {"schemas": SCHEMA_FOLDER, "targets": target_names(config.specs), "origin": origin}
    values["folder"] = json.dumps("/".join(inside), ensure_ascii=False) if inside else None

    def rendered(name: str) -> bytes:
        return environment.get_template(f"{name}.j2").render(values).encode()

    files = {root / CONFIG: rendered("config")}
    if not any(path.is_file() or any(yaml_files(path)) for path in config.specs):
        example = config.specs[0] / "blend.yaml"
        files[example] = schema_line(example, root, "kernel").encode() + rendered("example")
    files |= schema_files(root / SCHEMA_FOLDER)
    name = "-".join(re.findall(r"\w+", " ".join(["kernels", *inside])))
    return files | {top / f".github/workflows/{name}.yml": rendered("workflow")}


def schema_line(file: Path, root: Path, kind: str) -> str:
    """The comment from which editors learn a YAML file's schema."""
    schema = Path(os.path.relpath(root / SCHEMA_FOLDER / f"{kind}.json", file.parent))
    return f"# yaml-language-server: $schema={schema.as_posix()}\n"


def git_attributes(root: Path) -> dict[str, str]:
    """A line for each folder that cubebuild writes, by its pattern. Git then keeps their bytes on every system."""
    lines = {}
    for folder in (_config(root).output, root / SCHEMA_FOLDER):
        relative = Path(os.path.relpath(folder, root))
        if relative.parts[:1] not in ((), ("..",)):
            pattern = "/" + re.sub(r"[][*?\\]", r"\\\g<0>", relative.as_posix()) + "/**"
            pattern = json.dumps(pattern, ensure_ascii=False) if re.search(r'[\s"]', pattern) else pattern
            lines[pattern] = f"{pattern} linguist-generated=true text=auto eol=lf"
    return lines


def _config(root: Path) -> Config:
    if (root / CONFIG).is_file():
        return read_config(root / CONFIG)
    return Config(specs=(root / "specs",), output=root / Config().output)


def _top_of_repository(root: Path) -> Path:
    """GitHub reads workflows only there. One of a whole home folder, or cubebuild's own, is not the project's."""
    place, others = root.resolve(), (Path.home().resolve(), Path(__file__).resolve().parents[2])
    top = next((folder for folder in (place, *place.parents) if (folder / ".git").exists()), place)
    return root if top == place or top in others else Path(os.path.relpath(top))
