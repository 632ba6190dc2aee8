"""Layers that no view has heard of. Run with a folder, it takes them through every view."""

import sys
from pathlib import Path

from netspec.ir.layers import LAYERS, Activation, Merge, Pool
from netspec.ir.layers.arguments import Number
from netspec.ir.layers.weights import by_channel


class MinPool(Pool):
    """The least value in each window."""

    kind = "minpool"
    family = "trial"


class Shrink(Activation):
    """x, moved towards 0 by `amount`."""

    kind = "shrink"
    family = "trial"

    amount: Number = 0.5


class Blend(Merge):
    """The first tensor less the second, which has a learned factor for each channel."""

    kind = "blend"
    family = "trial"

    def weights(self, shape, /, *others):
        return (by_channel("factor", shape[-1]),)


def main(folder):
    LAYERS.update({model.kind: model for model in (MinPool, Shrink, Blend)})
    # Only now: the elaborator and the editor make their tables of the layers as they load.
    import netspec
    from tests.support import net
    from tests.views.drawing.geometry import Geometry
    from tests.views.every_view import check_every_view, offered

    body = "input(8x8x3); x: minpool(2); shrink(0.25); blend(x)"
    check_every_view(body, folder)
    report = (folder / "net.html").read_text(encoding="utf-8")
    assert "There is none for Keras" in report  # they have no emitters
    assert "There is none for PyTorch" in report
    assert netspec.analyze(net(body)).totals.params == 3
    changed = netspec.diff(net(body), net(body.replace("0.25", "0.75")))
    assert "amount 0.25 → 0.75" in netspec.table(changed)
    swapped = body.replace("blend(x)", "y: here; from x; blend(y)")
    assert not netspec.diff(net(body), net(swapped)).same
    assert "shrink" in offered("conv(1, 1, act=", folder)
    assert "blend" in Geometry(netspec.draw(net(body)).svg).words


if __name__ == "__main__":
    main(Path(sys.argv[1]))
