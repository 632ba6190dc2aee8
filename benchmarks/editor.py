"""How long the language server takes to answer an edit."""

import asyncio
import sys
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from benchmarks.measuring import Finding, amount
from netspec import catalogue


def edits(folder: Path, rounds: int) -> Iterator[Finding]:
    """Milliseconds from sending an edit of resnet.net until its diagnostics and hints are back.

    The client and the server are two processes. Each edit is a text that the server has not seen.
    """
    times = asyncio.run(_edit(20 * rounds))
    yield amount("The language server's answer to an edit of ResNet-50", times, "ms", at_most=50)


async def _edit(count: int) -> list[float]:
    path = catalogue.shipped()["resnet"]
    uri, text = path.as_uri(), path.read_text(encoding="utf-8")
    published: asyncio.Queue[types.PublishDiagnosticsParams] = asyncio.Queue()
    client = LanguageClient("benchmark", "1")

    @client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    def receive(params: types.PublishDiagnosticsParams) -> None:
        published.put_nowait(params)

    await client.start_io(sys.executable, "-m", "netspec", "lsp")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    item = types.TextDocumentItem(uri, "netspec", 0, text)
    client.text_document_did_open(types.DidOpenTextDocumentParams(item))
    await published.get()
    everything = types.Range(types.Position(0, 0), types.Position(text.count("\n"), 0))
    times = []
    for version in range(1, count + 1):
        # Another input size changes every shape, so nothing that was worked out before serves.
        size = 224 + version
        change = types.TextDocumentContentChangeWholeDocument(
            text.replace("size=224", f"size={size}")
        )
        document = types.VersionedTextDocumentIdentifier(version, uri)
        start = perf_counter()
        client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        await published.get()
        hints = await client.text_document_inlay_hint_async(
            types.InlayHintParams(types.TextDocumentIdentifier(uri), everything)
        )
        times.append(1000 * (perf_counter() - start))
        assert any(hint.label == f"→ {size}x{size}x3" for hint in hints or ())
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()  # type: ignore[no-untyped-call]
    return times
