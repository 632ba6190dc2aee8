"""A client's side of an editing session. In the texts, `‸` marks the cursor."""

import asyncio
import sys

from lsprotocol import types

SERVER = [sys.executable, "-m", "netspec", "lsp"]


def units(text):
    return len(text.encode("utf-16-le")) // 2


def position(text, marker="‸"):
    before = text[: text.index(marker)].split("\n")
    return types.Position(len(before) - 1, units(before[-1]))


def corners(span):
    return span.start.line, span.start.character, span.end.line, span.end.character


class Session:
    def __init__(self, client, folder):
        self.client = client
        self.folder = folder
        self._versions = {}

    def uri(self, name):
        return (self.folder / name).as_uri()

    def document(self, name="main.net"):
        return types.TextDocumentIdentifier(self.uri(name))

    def diagnostics(self, name="main.net"):
        return list(self.client.diagnostics[self.uri(name)])

    async def settle(self, name):
        """Wait for a file's diagnostics, and for those that were published with them."""
        self.client.diagnostics.pop(self.uri(name), None)
        async with asyncio.timeout(60):
            while self.uri(name) not in self.client.diagnostics:
                await asyncio.sleep(0.002)
        if self._versions:
            await self.hints(next(iter(self._versions)))

    async def write(self, text, name="main.net"):
        """Open or edit a file without saving it, and return its diagnostics."""
        uri, text = self.uri(name), text.replace("‸", "")
        version = self._versions[name] = self._versions.get(name, 0) + 1
        if version == 1:
            item = types.TextDocumentItem(uri, "netspec", version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        else:
            document = types.VersionedTextDocumentIdentifier(version, uri)
            changes = [types.TextDocumentContentChangeWholeDocument(text)]
            self.client.text_document_did_change(
                types.DidChangeTextDocumentParams(document, changes)
            )
        await self.settle(name)
        return self.diagnostics(name)

    async def close(self, name):
        del self._versions[name]
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.document(name)))
        await self.settle(name)

    async def close_all(self):
        for name in [*self._versions]:
            await self.close(name)

    async def hints(self, name="main.net", first=0, last=10_000):
        lines = types.Range(types.Position(first, 0), types.Position(last, 0))
        params = types.InlayHintParams(self.document(name), lines)
        return await self.client.text_document_inlay_hint_async(params)

    async def hover(self, text):
        await self.write(text)
        params = types.HoverParams(self.document(), position(text))
        answer = await self.client.text_document_hover_async(params)
        return answer and answer.contents.value

    async def complete(self, text):
        await self.write(text)
        params = types.CompletionParams(self.document(), position(text))
        items = await self.client.text_document_completion_async(params)
        return [item.label for item in sorted(items, key=lambda item: item.sort_text)]

    async def definition(self, text):
        await self.write(text)
        params = types.DefinitionParams(self.document(), position(text))
        return await self.client.text_document_definition_async(params)

    async def format(self, text):
        await self.write(text)
        params = types.DocumentFormattingParams(self.document(), types.FormattingOptions(8, False))
        return await self.client.text_document_formatting_async(params)
