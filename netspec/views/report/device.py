"""The report's figures for a microcontroller."""

from typing import NamedTuple

from netspec.analysis import Analysis
from netspec.analysis.memory import memory
from netspec.views.text.analysis_device import device_blocks
from netspec.views.text.page import Table
from netspec.views.wording import bytes_text

_MOST_LAYERS = 2000
"""Planning the arena of a wide net takes time by the square of its layers."""


class Device(NamedTuple):
    totals: dict[str, str]
    tables: list[Table]
    remarks: list[str]


def device(analysis: Analysis) -> Device:
    if len(analysis.rows) > _MOST_LAYERS:
        remark = f"For more than {_MOST_LAYERS:,} layers, see `netspec analyze --dtype int8`."
        return Device({}, [], [remark])
    needs, blocks = memory(analysis, dtype="int8"), list(device_blocks(analysis, explain=False))
    sizes = {"RAM, int8": needs.ram, "Flash, int8": needs.flash}
    return Device(
        {title: bytes_text(size) for title, size in sizes.items() if size},
        [block for block in blocks if isinstance(block, Table)],
        [block.text for block in blocks if not isinstance(block, Table)],
    )
