"""From an edit of `attention` to its diagnostics in an editor, against a fresh `cubebuild check` of the same text.

Strategies can be named on the command line. By default each one's body is edited in turn.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import report

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests" / "support"))

from editor import Editor, printed, shown  # noqa: E402

TEXT = (ROOT / "specs/kernels/attention/attention.yaml").read_text(encoding="utf-8")
# Each new body has a name that none had before, so that the server cannot have seen it.
EDITS = {"changed": "{name} = head(); {call}", "an error": "{name} = head(); {call}; o[0, 0, 0, 0] = {name}"}
ROUNDS = 3


def edited(strategy: str, edit: str, name: str) -> str:
    found = re.compile(r"body: (.*)").search(TEXT, TEXT.index(f"\n  {strategy}:"))
    assert found
    body = edit.format(name=name, call=found[1].replace("head()", name))
    return TEXT[: found.start(1)] + body + TEXT[found.end(1) :]


def main() -> None:
    strategies = sys.argv[1:] or re.findall(r"(?m)^  (\w+):\n    doc:", TEXT)
    with tempfile.TemporaryDirectory() as folder, Editor() as editor:
        path = Path(folder, "attention.yaml")
        assert editor.diagnostics(path, TEXT) == []
        for strategy in strategies:
            for what, edit in EDITS.items():
                seconds = []
                for number in range(ROUNDS):
                    editor.diagnostics(path, TEXT)
                    text, start = edited(strategy, edit, f"own{number}"), time.perf_counter()
                    found = editor.diagnostics(path, text)
                    seconds.append(time.perf_counter() - start)
                path.write_text(text, encoding="utf-8")
                start = time.perf_counter()
                done = subprocess.run(
                    [sys.executable, "-m", "cubebuild", "check", path], capture_output=True, text=True
                )
                fresh, ours = time.perf_counter() - start, statistics.median(seconds)
                assert shown(found) == printed(done.stderr), (found, done.stderr)
                assert bool(found) == bool(done.returncode) == (what == "an error")
                report(
                    f"{strategy}, {what}: over `check`",
                    ours / fresh,
                    at_most=0.2,
                    detail=f"{ours:.2f} s, {fresh:.1f} s",
                )


if __name__ == "__main__":
    main()
