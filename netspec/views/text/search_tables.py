"""What `search` prints: the settings that fit, or how those that were trained did."""

from collections.abc import Iterator, Mapping, Sequence

from netspec.diagnostics import counted
from netspec.ir.values import expression
from netspec.searching.results import Search
from netspec.searching.space import Candidate, Listing, settings_text
from netspec.views.text.page import Block, Cells, Hint, Page, Paragraph, Table
from netspec.views.text.writers import Content, Format, formatted
from netspec.views.wording import bytes_text, one_line

METRICS = {"val_accuracy": "Validation accuracy", "val_loss": "Validation loss"}

_DEVICE_TITLES = {"ram": "RAM", "flash": "Flash"}


def listing_text(listing: Listing, format: Format, page: Page) -> str:
    def blocks(width: int) -> Iterator[Block]:
        if listing.candidates:
            yield _table(listing, listing.candidates, [], width)
        yield Paragraph(fitting_text(listing), "bold")
        yield from _dropped(listing)
        if listing.is_sampled:
            yield Hint("--sample N sets the size of the sample, and --seed draws another.")

    def data() -> object:
        return _space_data(listing) | {"candidates": [c._asdict() for c in listing.candidates]}

    def records() -> list[dict[str, object]]:
        return [_record(each) for each in listing.candidates]

    return formatted(Content(blocks, data, records), format, page)


def search_text(search: Search, format: Format, page: Page) -> str:
    listing, best, metric = search.listing, search.best, search.metric

    def blocks(width: int) -> Iterator[Block]:
        yield Paragraph(fitting_text(listing))
        yield from _dropped(listing)
        rounds = [
            Cells(f"Round {place + 1}", [score_text(metric, each) for each in scores])
            for place, scores in enumerate(_by_round(search))
        ]
        if rounds:
            lengths = ", then ".join(f"{length:,}" for length in search.rounds[: len(rounds)])
            yield Paragraph(f"{METRICS[metric]} after training on {lengths} examples:")
        yield _table(listing, [each.candidate for each in search.tried], rounds, width, "bold")
        for number, each in enumerate(search.tried, 1):
            if each.failure:
                yield Paragraph(one_line(f"Number {number} failed: {each.failure}"))
        yield Paragraph(one_line(f"Best: {settings_text(best.settings)}"), "bold")
        yield Paragraph(
            f"{METRICS[metric]} after {counted(best.epochs, 'epoch')}:"
            f" {score_text(metric, best.score)}"
        )
        headline, *sidelines = best.test_text.splitlines()
        yield Paragraph(f"Test {headline}", "bold")
        yield from map(Paragraph, sidelines)
        yield Hint(one_line(f"Its run is in {best.run}, and the plot in {search.plot}."))

    def data() -> object:
        figures = best._asdict() | {"run": str(best.run)}
        del figures["test_text"]
        return _space_data(listing) | {
            "study": search.study,
            "metric": metric,
            "rounds": search.rounds,
            "seconds": search.seconds,
            "plot": str(search.plot),
            "best": figures,
            "candidates": [
                each.candidate._asdict() | {"scores": each.scores, "failure": each.failure or None}
                for each in search.tried
            ],
        }

    def records() -> list[dict[str, object]]:
        rounds = _by_round(search)
        return [
            _record(each.candidate)
            | {f"{metric}_{place}": scores[row] for place, scores in enumerate(rounds, 1)}
            | {"failure": each.failure}
            for row, each in enumerate(search.tried)
        ]

    return formatted(Content(blocks, data, records), format, page)


def score_text(metric: str, score: float | None) -> str:
    return "" if score is None else f"{score:.2%}" if metric == "val_accuracy" else f"{score:.4g}"


def fitting_text(listing: Listing) -> str:
    fit = f"{len(listing.candidates):,} {'fits' if len(listing.candidates) == 1 else 'fit'}"
    if listing.is_sampled:
        whole = f"{listing.size:,}" if listing.size < 1e15 else f"over 1e{_power(listing.size)}"
        return f"{listing.net} has {whole} settings. Of a sample of {listing.examined:,}, {fit}."
    return f"{listing.net} has {counted(listing.size, 'setting')}, of which {fit}."


def causes(listing: Listing) -> list[str]:
    return [f"{counted(count, 'setting')}: {cause}" for cause, count in _causes(listing)]


def _power(number: int) -> int:
    return len(str(number - 1)) - 1


def _causes(listing: Listing) -> list[tuple[str, int]]:
    repeats = [("the same net and recipe as another", listing.repeats)] * bool(listing.repeats)
    return [(one_line(cause), count) for cause, count in (*listing.dropped, *repeats)]


def _dropped(listing: Listing) -> Iterator[Table]:
    if found := _causes(listing):
        counts = Cells("Dropped", [f"{count:,}" for _, count in found])
        yield Table(counts, Cells("Cause", [cause for cause, _ in found], numeric=False))


def _table(
    listing: Listing,
    candidates: Sequence[Candidate],
    scores: Sequence[Cells],
    width: int,
    first_style: str = "",
) -> Table:
    """Where the page has no room for a column for each parameter, they go under the row."""
    numbers = Cells("#", [f"{n:,}" for n in range(1, len(candidates) + 1)], numeric=False)
    settings = [
        Cells(name, [one_line(expression(each.settings[name])) for each in candidates])
        for name in listing.choices
    ]
    figures = [
        Cells("Params", [f"{each.params:,}" for each in candidates]),
        Cells("MACs", [f"{each.macs:,}" for each in candidates]),
        *(
            Cells(title, [bytes_text(getattr(each, name) or 0) for each in candidates])
            for name, title in _DEVICE_TITLES.items()
            if name in listing.budgeted and all(getattr(each, name) for each in candidates)
        ),
        *scores,
    ]
    if (table := Table(numbers, *settings, *figures, styles=[first_style])).fits(width):
        return table
    notes = [one_line(settings_text(_searched(listing, each))) for each in candidates]
    return Table(numbers, *figures, styles=[first_style], notes=notes)


def _searched(listing: Listing, candidate: Candidate) -> Mapping[str, object]:
    return {name: candidate.settings[name] for name in listing.choices}


def _by_round(search: Search) -> list[list[float | None]]:
    """For each round that was held, every candidate's score."""
    held = max(len(each.scores) for each in search.tried)
    return [
        [each.scores[place] if each.scores[place:] else None for each in search.tried]
        for place in range(held)
    ]


def _space_data(listing: Listing) -> dict[str, object]:
    return {
        "net": listing.net,
        "choices": listing.choices,
        "size": listing.size,
        "examined": listing.examined,
        "sampled": listing.is_sampled,
        "fitting": len(listing.candidates),
        "repeats": listing.repeats,
        "dropped": [each._asdict() for each in listing.dropped],
    }


def _record(candidate: Candidate) -> dict[str, object]:
    """A parameter that is named like a figure gets a prefix."""
    figures = candidate._asdict()
    settings = figures.pop("settings")
    return {
        f"settings.{name}" if name in (*figures, "failure") else name: expression(value)
        if isinstance(value, bool | list)
        else value
        for name, value in settings.items()
    } | figures
