"""Draw the figures in docs/images, and rewrite the README's table of LeNet-5."""

import sys
from pathlib import Path

import netspec
from netspec.files import write_text
from netspec.views import columns

ROOT = Path(__file__).parents[1]
START, END = "<!-- lenet5-table -->", "<!-- /lenet5-table -->"
COLUMNS = (
    *(columns.NAME, columns.SHAPE, columns.NEURONS, columns.KERNELS),
    *(columns.PARAMS, columns.CONNECTIONS, columns.MACS),
)


def lenet5_table() -> str:
    analysis = netspec.analyze("lenet5")
    rows = [
        [column.title for column in COLUMNS],
        ["--:" if column.numeric else ":--" for column in COLUMNS],
        *([column.cell(row, analysis) for column in COLUMNS] for row in analysis.rows),
        [(total := column.total(analysis)) and f"**{total}**" for column in COLUMNS],
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main(root: Path = ROOT) -> None:
    images = root / "docs" / "images"
    netspec.draw("lenet5", images / "lenet5.svg", style="maps", force=True)
    netspec.draw("alexnet", images / "alexnet.svg", style="maps", force=True)
    netspec.draw(netspec.load("resnet", depth=152), images / "resnet152.svg", force=True)

    before, _, rest = (root / "README.md").read_text(encoding="utf-8").partition(START)
    _, found, after = rest.partition(END)
    if not found:
        sys.exit(f"README.md needs the lines {START} and {END}")
    write_text(root / "README.md", f"{before}{START}\n\n{lenet5_table()}\n{END}{after}")


if __name__ == "__main__":
    main()
