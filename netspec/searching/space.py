"""The settings of a search, and which of them fit. This needs no framework."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from math import prod
from random import Random
from typing import NamedTuple

from netspec import limits
from netspec.analysis import Analysis
from netspec.diagnostics import SpecError
from netspec.elaborate import Template
from netspec.ir.figures import DEVICE_FIGURES
from netspec.ir.graph import Expectation, Graph
from netspec.ir.values import expression, expressions, spell
from netspec.syntax import tree

SAMPLE = 10_000
# About a minute, which a sample of large nets, or of runaway ones, would otherwise pass by far.
_MOST_STEPS = 50 * limits.STEPS

Settings = dict[str, object]
"""As `load` takes them and JSON holds them: numbers, truth values, their lists, or expressions."""


class Candidate(NamedTuple):
    """`ram` and `flash` are None where a microcontroller cannot run the net."""

    settings: Settings
    params: int
    macs: int
    ram: int | None
    flash: int | None


class Dropped(NamedTuple):
    """The settings that one budget, or one error, has ruled out before any other."""

    cause: str
    settings: int


class Listing(NamedTuple):
    """Each setting that was `examined` is among the `candidates`, `repeats` or `dropped`."""

    net: str
    choices: dict[str, list[object]]
    size: int
    examined: int
    candidates: tuple[Candidate, ...]
    repeats: int
    """Settings that fit, but give the net and the recipe of a candidate."""
    dropped: tuple[Dropped, ...]
    budgeted: tuple[str, ...]
    """The figures that the spec's expectations speak of."""

    @property
    def is_sampled(self) -> bool:
        return self.examined < self.size

    def __repr__(self) -> str:
        return f"<Listing of {self.net}: {len(self.candidates):,} of {self.examined:,} settings>"


class Space:
    """`fixed` and `over` hold expressions, as `--set` and `--over` do. Raises SpecError."""

    def __init__(
        self, template: Template, fixed: Mapping[str, str], over: Mapping[str, str]
    ) -> None:
        self.template, net = template, template.net
        self.name = net.name.name
        for name in fixed.keys() & over.keys():
            raise SpecError(f"`{name}` is given both to --set and to --over")
        self.fixed = {name: _read(text) for name, text in fixed.items()}
        self.choices = {
            name: [*{spell(value): _plain(value) for value in values}.values()]
            for name, values in template.choices(fixed, over).items()
            if name not in fixed
        }
        if not self.choices:
            raise _nothing_to_search(net, fixed)
        self.size = prod(map(len, self.choices.values()))

    def settings(self, number: int) -> Settings:
        """The last parameter changes fastest."""
        chosen = []
        for name, values in reversed(self.choices.items()):
            number, place = divmod(number, len(values))
            chosen.append((name, values[place]))
        return dict(reversed(chosen)) | self.fixed

    @property
    def defaults(self) -> Settings:
        """Those of the net's header, as far as they are written as plain values."""
        written = {
            name.name: _plain(default.value) if type(default) is tree.Literal else default.span.text
            for _, name, default in self.template.net.parameters
            if default
        }
        return {name: written[name] for name in self.choices} | self.fixed

    def _numbers(self, sample: int, seed: int) -> Iterator[int]:
        """The defaults, if they are among the choices, and then the others in a random order."""
        first, defaults = 0, expressions(self.defaults)
        for name, values in self.choices.items():
            texts = [*map(expression, values)]
            if defaults[name] not in texts:
                return islice(_shuffled(self.size, Random(seed)), sample)
            first = first * len(texts) + texts.index(defaults[name])
        others = (number for number in _shuffled(self.size, Random(seed)) if number != first)
        return islice(chain([first], others), sample)

    def graph(self, settings: Settings) -> Graph:
        return self.template.graph(expressions(settings))

    def analysis(self, settings: Settings) -> Analysis:
        graph = self.template.attempt(expressions(settings))
        return Analysis(graph, any(each.figure == "receptive_field" for each in graph.expectations))

    def listing(
        self,
        sample: int = SAMPLE,
        seed: int = 0,
        with_device: bool = True,
        is_late: Callable[[], bool] = lambda: False,
    ) -> Listing:
        """Without `with_device`, `ram` and `flash` are worked out only where budgets need them.

        Once `is_late`, the first candidate ends it. Raises SpecError if no setting is a net.
        """
        sieve, start = _Sieve(self, with_device), self.template.steps
        for number in self._numbers(min(sample, sys.maxsize), seed):
            sieve.add(number)
            if self.template.steps - start > _MOST_STEPS or (sieve.kept and is_late()):
                break
        if sieve.invalid == sieve.examined:
            self.graph(self.settings(number))  # for the error in full
        return Listing(
            self.name,
            self.choices,
            self.size,
            sieve.examined,
            tuple(sieve.kept[number] for number in sorted(sieve.kept)),
            sieve.repeats,
            tuple(Dropped(sieve.causes[key], count) for key, count in sieve.dropped.most_common()),
            tuple(sorted(sieve.budgeted)),
        )


def settings_text(settings: Mapping[str, object]) -> str:
    """`width=16, act=relu`. Equal texts are equal settings."""
    return ", ".join(f"{name}={text}" for name, text in expressions(settings).items())


def candidate_of(settings: Settings, analysis: Analysis, with_device: bool = True) -> Candidate:
    ram = flash = None
    if with_device:
        with suppress(SpecError):
            ram, flash = analysis.footprint.ram, analysis.footprint.flash
    return Candidate(settings, analysis.totals.params, analysis.totals.macs, ram, flash)


class _Sieve:
    """It keeps figures, and never a net."""

    def __init__(self, space: Space, with_device: bool) -> None:
        self._space, self._with_device = space, with_device
        self.examined = self.invalid = self.repeats = 0
        self.kept: dict[int, Candidate] = {}
        self.dropped = Counter[object]()
        self.causes: dict[object, str] = {}
        self.budgeted: set[str] = set()
        self._unrivalled: dict[object, int | None] = {}
        """By totals and recipe: the one candidate with them, or None once there are more."""
        self._identified: dict[int, int] = {}

    def add(self, number: int) -> None:
        self.examined += 1
        settings = self._space.settings(number)
        try:
            analysis = self._space.analysis(settings)
        except SpecError as error:
            message, span = error.diagnostics[0][:2]
            self.invalid += 1
            return self._drop(span, f"no valid net, as at {span}: {message}")
        checks = [each for each in analysis.graph.expectations if each.applies]
        self.budgeted.update(each.figure for each in checks)
        for check in sorted(checks, key=_is_costly):
            if (verdict := analysis.verdict(check)).status == "failed":
                return self._drop(check.span, f"`{verdict.text}` fails")
        twin = self._twin(number, analysis)
        self.repeats += twin != number
        if number <= twin:
            self.kept.pop(twin, None)
            is_known = self._with_device or any(map(_is_costly, checks))
            self.kept[number] = candidate_of(settings, analysis, is_known)
        return None

    def _drop(self, key: object, cause: str) -> None:
        self.dropped[key] += 1
        self.causes.setdefault(key, cause)

    def _twin(self, number: int, analysis: Analysis) -> int:
        """The first setting so far with this net and recipe, or else this one."""
        outline = hash((analysis.totals, len(analysis.rows), analysis.graph.recipe))
        rival = self._unrivalled.setdefault(outline, number)
        if rival == number:
            return number
        if rival is not None:
            self._unrivalled[outline] = None
            self._identified[_identity(self._space.analysis(self._space.settings(rival)))] = rival
        identity = _identity(analysis)
        twin = self._identified.get(identity, number)
        self._identified[identity] = min(twin, number)
        return twin


def _identity(analysis: Analysis) -> int:
    """Of the layers, the wiring and the training, whatever the labels and the spelling."""
    graph = analysis.graph
    places: dict[str | None, int] = {node.name: place for place, node in enumerate(graph.nodes)}
    nodes = [
        (
            str(node.layer.canonical(graph.input_shape(node))),
            [places[name] for name in node.inputs],
            places.get(node.shares),
        )
        for node in graph.nodes
    ]
    outputs = [(places[output.node], str(output.objective)) for output in graph.outputs]
    return hash(repr((nodes, outputs, str(graph.recipe))))


def _is_costly(check: Expectation) -> bool:
    return check.figure in DEVICE_FIGURES


def _shuffled(size: int, random: Random) -> Iterator[int]:
    """Different numbers below `size`. Wherever they are broken off, they are a fair sample."""
    moved: dict[int, int] = {}
    for place in range(size):
        pick = random.randrange(place, size)
        yield moved.get(pick, pick)
        moved[pick] = moved.get(place, place)


def _plain(value: object) -> object:
    return value if _is_plain(value) else spell(value)


def _is_plain(value: object) -> bool:
    return all(map(_is_plain, value)) if type(value) is list else isinstance(value, int | float)


def _read(text: str) -> object:
    """The value of an expression that is a plain one; or else its text."""
    with suppress(ValueError, RecursionError):
        if _is_plain(value := json.loads(text)) and spell(value) == text:
            return value
    return text


def _nothing_to_search(net: tree.Definition, fixed: Mapping[str, str]) -> SpecError:
    free = [each.name.name for each in net.parameters if each.name.name not in fixed]
    name = free[0] if free else "NAME"
    help = f"write `search({name}=[...])` in the net, or pass --over {name}=LIST"
    if not net.parameters:
        help = f"give it parameters, as in `net {net.name.name}(width=16)`; then {help}"
    return SpecError(f"`{net.name.name}` has no parameter with choices", net.span, help=help)
