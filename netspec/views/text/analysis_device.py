"""What a net takes on a microcontroller, and why."""

from collections.abc import Iterator

from netspec.analysis import Analysis
from netspec.analysis.memory import memory
from netspec.diagnostics import counted
from netspec.views.text.page import Block, Cells, Paragraph, Table
from netspec.views.wording import some


def device_blocks(analysis: Analysis, explain: bool) -> Iterator[Block]:
    found = memory(analysis, dtype="int8")
    if found.lacks:
        weights = counted(found.weights, "byte")
        yield Paragraph(f"No ram or flash: {found.lacks}. The weights alone take {weights}.")
        return
    needs = analysis.footprint
    titles = ["Weights", "Their scales", "Operators and tensors", "Activations", "Bookkeeping"]
    yield Table(
        Cells("Bytes on a device, int8", titles, numeric=False, total="Total"),
        _bytes("flash", [needs.weights, needs.scales, needs.structure, 0, 0]),
        _bytes("ram", [0, 0, 0, needs.activations, needs.bookkeeping]),
    )
    most = max(share.alive for share in needs.shares)
    fullest = some([share.layer for share in needs.shares if share.alive == most], 3)
    yield Paragraph(
        "These are upper bounds on the .tflite file and on its arena in TensorFlow Lite Micro, for"
        f" one example at a time. The most activations are alive in {fullest}."
    )
    if explain:
        layers, operators, flash, ram, alive = zip(*needs.shares, strict=True)
        yield Table(
            Cells("Layer", [*layers, "(once)"], numeric=False, total="Total"),
            Cells("Operators", [*(", ".join(each).lower() for each in operators), ""], False),
            _bytes("flash", [*flash, needs.flash - sum(flash)]),
            _bytes("Bookkeeping", [*ram, needs.bookkeeping - sum(ram)]),
            Cells("Alive", [*(f"{size:,}" for size in alive), ""]),
        )
        yield Paragraph(
            "A layer without a row is folded into an earlier or a later one, or does nothing here."
            f" At most {most:,} bytes are alive at once, and the runtime needs"
            f" {needs.activations:,} to place them: ram = {needs.activations:,} +"
            f" {needs.bookkeeping:,} = {needs.ram:,}."
        )


def _bytes(title: str, sizes: list[int]) -> Cells:
    return Cells(title, [f"{size:,}" if size else "" for size in sizes], total=f"{sum(sizes):,}")


def device_data(analysis: Analysis) -> dict[str, object] | None:
    if memory(analysis, dtype="int8").lacks:
        return None
    needs = analysis.footprint
    shares = [share._asdict() | {"operators": [*share.operators]} for share in needs.shares]
    return needs._asdict() | {"shares": shares, "ram": needs.ram, "flash": needs.flash}
