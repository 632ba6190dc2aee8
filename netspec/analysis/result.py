"""All that is known about one net."""

from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

from netspec.analysis.expectations import Actual, Verdict, judge, without_figure
from netspec.analysis.figures import Cost, Row, Totals, measure
from netspec.diagnostics import Diagnostic, Span, SpecError
from netspec.ir.display import shown
from netspec.ir.figures import DEVICE_FIGURES, RESULT_FIGURES
from netspec.ir.foreign import Foreign
from netspec.ir.graph import Expectation, Graph

if TYPE_CHECKING:
    from netspec.analysis.device import Footprint


class Analysis:
    """A net's `rows`, its `totals`, and a verdict on each of its `expectations`."""

    def __init__(self, graph: Graph, with_fields: bool = True) -> None:
        self.graph = graph
        self.rows = tuple(measure(graph, with_fields))
        cost = Cost(*map(sum, zip(*(row.cost for row in self.rows), strict=True)))
        depth = max(row.depth for row in self.rows)
        self.totals = Totals(
            cost.params, cost.frozen, cost.connections, cost.macs, cost.flops, depth, cost.kernels
        )

    @cached_property
    def expectations(self) -> tuple[Verdict, ...]:
        return tuple(map(self.verdict, self.graph.expectations))

    @cached_property
    def foreign(self) -> dict[str, Foreign]:
        """By name, the rows of a model that are no layers of the language."""
        nodes = self.graph.nodes
        return {node.name: node.layer for node in nodes if isinstance(node.layer, Foreign)}

    @cached_property
    def unknown(self) -> dict[str, tuple[str, ...]]:
        """By row, what its source does not tell, of `shape`, `weights` and `MACs`."""
        return {name: layer.unknown for name, layer in self.foreign.items() if layer.unknown}

    @cached_property
    def at_least(self) -> tuple[str, ...]:
        """The totals that are only lower bounds, because something is `unknown`."""
        if any("weights" in facts for facts in self.unknown.values()):
            return Totals._fields
        work = (name for name in Totals._fields if name not in ("params", "frozen"))
        return tuple(work) if self.unknown else ()

    def bound(self, total: str) -> str:
        """`at least `, to stand before a total that is only that."""
        return "at least " if total in self.at_least else ""

    @property
    def passed(self) -> bool:
        """Whether no expectation fails."""
        return all(verdict.status != "failed" for verdict in self.expectations)

    @property
    def failures(self) -> list[Diagnostic]:
        """An error for each expectation that fails; in a loop or a block, for its first failure."""
        first: dict[Span, Verdict] = {}
        for each in self.expectations:
            if each.status == "failed":
                first.setdefault(each.expectation.span, each)
        return [each.diagnostic() for each in first.values()]

    def require_passed(self) -> None:
        if not self.passed:
            raise SpecError.of(self.failures)

    @cached_property
    def by_name(self) -> dict[str, Row]:
        return {row.name: row for row in self.rows}

    @cached_property
    def footprint(self) -> "Footprint":
        """Its `ram` and `flash`. Raises SpecError if a microcontroller cannot run a layer."""
        from netspec.analysis.device import footprint

        for name in self.foreign:
            raise SpecError(f"`{name}` is foreign, so its needs are unknown")
        return footprint(self.graph)

    def cost_of(self, start: int, stop: int) -> Cost:
        """The sum over `rows[start:stop]`, in constant time."""
        return Cost(*(sums[stop] - sums[start] for sums in self._running_sums))

    @cached_property
    def _running_sums(self) -> list[list[int]]:
        columns = zip(*(row.cost for row in self.rows), strict=True)
        return [list(accumulate(column, initial=0)) for column in columns]

    def verdict(self, expectation: Expectation) -> Verdict:
        try:
            return judge(expectation, self._actual(expectation))
        except SpecError as error:
            return without_figure(expectation, error.diagnostics[0].message)

    def _actual(self, expectation: Expectation) -> Actual:
        region, figure = expectation.region, expectation.figure
        owner: object
        if figure in RESULT_FIGURES:
            owner = self.by_name.get(region.result if region else self.graph.outputs[0].node)
        elif figure in DEVICE_FIGURES:
            owner = self.footprint
        else:
            owner = self.cost_of(region.start, region.stop) if region else self.totals
        return getattr(owner, figure, None)

    def _repr_html_(self) -> str | None:
        return shown("Analysis", self)

    def __repr__(self) -> str:
        params, macs = (f"{self.bound(n)}{getattr(self.totals, n):,}" for n in ("params", "macs"))
        return f"<Analysis of {self.graph.name}: {params} params, {macs} MACs>"
