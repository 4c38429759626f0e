"""Where this cubebuild came from, so that a workflow can install the very same one."""

import json
import re
import subprocess
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

# An address may hold a password, which these leave out, and what they keep needs no quoting in YAML or a shell.
_GITHUB = re.compile(
    r"(?:[\w+]+://)?(?:[^/]*@)?github\.com(?::\d+(?=/[^/]+/))?[:/](?P<name>[\w.-]+/[\w.-]+?)"
    r"(?:\.git|/archive/(?:refs/(?:tags|heads)/)?(?P<ref>\w[\w./-]*?)\.(?:zip|tar\.gz))?/?"
)
_HTTPS = re.compile(r"https://(?:[^/]*@)?(?P<place>[\w.:-]+/[\w.~/-]+)")
_REVISION = re.compile(r"\w[\w./-]*")


class Origin(NamedTuple):
    repository: str  # OWNER/NAME on GitHub, and otherwise an address
    revision: str
    is_on_github: bool
    is_exact: bool = True  # False if it was installed with changes that the repository lacks


def own_origin() -> Origin | None:
    """By the record that pip keeps of an install from an address or a folder. One from an index or a wheel has none."""
    try:
        package = distribution("cubebuild")
        record = json.loads(package.read_text("direct_url.json") or "{}")
    except (PackageNotFoundError, ValueError):
        return None
    file = next((each for each in package.files or () if each.name == "direct_url.json"), None)
    return origin_of(record, int(Path(file.locate()).stat().st_mtime) if file else None)


def origin_of(record: dict[str, Any], installed_at: int | None = None) -> Origin | None:
    address, commit = record.get("url", ""), record.get("vcs_info", {}).get("commit_id")
    if not address.startswith("file:"):
        return _origin(address, commit)
    clone = Path(url2pathname(urlsplit(address).path))
    if not (clone / ".git").exists():
        return None
    is_live = record.get("dir_info", {}).get("editable") or not installed_at
    # The clone may have moved on since a copy of it was installed.
    commit = commit or (None if is_live else _git(clone, "rev-parse", f"HEAD@{{{installed_at}}}")) or "HEAD"
    is_edited = "vcs_info" not in record and _git(clone, "status", "--porcelain", "--untracked-files=no")
    found = []
    for remote in sorted(_git(clone, "remote").split(), key=lambda name: name != "origin"):
        branches = _git(clone, "for-each-ref", "--format=%(objectname)", f"refs/remotes/{remote}/").split()
        shared = _git(clone, "merge-base", commit, *branches) if branches else ""
        if origin := _origin(_git(clone, "config", "--get", f"remote.{remote}.url"), shared):
            found.append(origin._replace(is_exact=shared == _git(clone, "rev-parse", commit) and not is_edited))
    return max(found, key=lambda origin: origin.is_exact, default=None)


def _origin(address: str, commit: str | None) -> Origin | None:
    if found := _GITHUB.fullmatch(address):
        revision = commit or found["ref"] or ""
        return Origin(found["name"], revision, is_on_github=True) if _REVISION.fullmatch(revision) else None
    if (found := _HTTPS.fullmatch(address)) and commit and _REVISION.fullmatch(commit):
        return Origin(f"https://{found['place']}", commit, is_on_github=False)
    return None


def _git(clone: Path, *words: str) -> str:
    """Empty if it fails, or there is no git."""
    try:
        done = subprocess.run(["git", "-C", clone, *words], capture_output=True, text=True, errors="replace")
    except OSError:
        return ""
    return "" if done.returncode else done.stdout.strip()
