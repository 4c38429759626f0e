"""An editor's side of the Language Server Protocol, written without pygls, to drive `cubebuild lsp`."""

import json
import queue
import re
import subprocess
import sys
import threading
from itertools import count

CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
PATIENCE = 180  # seconds


class Editor:
    def __init__(self, encoding="utf-16"):
        command = [sys.executable, "-m", "cubebuild", "lsp"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.encoding, self.numbers, self.messages = encoding, count(1), queue.SimpleQueue()
        self.texts, self.versions, self.published, self.checked = {}, {}, {}, {}
        threading.Thread(target=self._listen, daemon=True).start()
        capabilities = {"general": {"positionEncodings": [encoding]}}
        self.capabilities = self.request("initialize", processId=None, capabilities=capabilities)["capabilities"]
        self.notify("initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.request("shutdown")
            self.notify("exit")
            assert self.process.wait(PATIENCE) == 0
        finally:
            self.process.kill()
            self.process.stdin.close()

    def notify(self, method, **params):
        self._send({"method": method} | ({} if method == "exit" else {"params": params}))

    def request(self, method, **params):
        self._send({"id": (number := next(self.numbers)), "method": method} | ({"params": params} if params else {}))
        while (message := self._receive()).get("id") != number:
            pass
        assert "error" not in message, message
        return message["result"]

    def type(self, path, text):
        """Opens the file if need be. Nothing is saved."""
        document = {"uri": path.as_uri(), "version": next(self.numbers)}
        if path in self.texts:
            self.notify("textDocument/didChange", textDocument=document, contentChanges=[{"text": text}])
        else:
            self.notify("textDocument/didOpen", textDocument=document | {"languageId": "yaml", "text": text})
        self.texts[path], self.versions[path] = text, document["version"]

    def close(self, path):
        del self.texts[path]
        self.notify("textDocument/didClose", textDocument={"uri": path.as_uri()})

    def diagnostics(self, path, text):
        self.type(path, text)
        self.wait_until(lambda: self.checked.get(path.as_uri()) == self.versions[path])
        return self.published[path.as_uri()]

    def wait_until(self, condition):
        while not condition():
            self._receive()

    def ask(self, method, path, before):
        """With the cursor just after the first `before` in the file."""
        text = self.texts[path]
        *above, line = re.split(r"\r\n|\n", text[: text.index(before) + len(before)])
        codec, size = CODECS[self.encoding]
        position = {"line": len(above), "character": len(line.encode(codec, "surrogatepass")) // size}
        return self.request(f"textDocument/{method}", textDocument={"uri": path.as_uri()}, position=position)

    def text_in(self, text, range):
        codec, size = CODECS[self.encoding]
        line = re.split(r"\r\n|\n", text)[range["start"]["line"]].encode(codec)
        return line[range["start"]["character"] * size : range["end"]["character"] * size].decode(codec)

    def tokens(self, path):
        """Each one's text and type."""
        data = self.request("textDocument/semanticTokens/full", textDocument={"uri": path.as_uri()})["data"]
        types, found, line, start = self.capabilities["semanticTokensProvider"]["legend"]["tokenTypes"], [], 0, 0
        for down, across, length, type in zip(*(data[at::5] for at in range(4)), strict=True):
            line, start = line + down, across + (0 if down else start)
            extent = {"start": {"line": line, "character": start}, "end": {"character": start + length}}
            found.append((self.text_in(self.texts[path], extent), types[type]))
        return found

    def _send(self, message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def _listen(self):
        with self.process.stdout as stream:
            while header := b"".join(iter(lambda: stream.readline().strip(), b"")):
                self.messages.put(json.loads(stream.read(int(re.search(rb"Length: (\d+)", header)[1]))))
        self.messages.put(None)

    def _receive(self):
        message = self.messages.get(timeout=PATIENCE)
        assert message is not None, "the server has ended"
        assert message.get("method") != "window/showMessage", message
        if message.get("method") == "textDocument/publishDiagnostics":
            params = message["params"]
            self.published[params["uri"]], self.checked[params["uri"]] = params["diagnostics"], params.get("version")
        return message


def shown(diagnostics):
    """The line and the words of each, to compare with `printed`."""
    return [(each["range"]["start"]["line"] + 1, *each["message"].split("\n")) for each in diagnostics]


def printed(output):
    """The same, from what `cubebuild check` has written to standard error."""
    found = re.findall(r"(?m)^\S.*:(\d+):\d+: (?:error|warning): (.*)((?:\n .*)*)", output)
    return [(int(line), message, *re.findall(r"(?m)^ += (.*)", rest)) for line, message, rest in found]
