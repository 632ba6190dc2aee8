"""Finding the columns that a net was trained on, by their names."""

from collections.abc import Sequence

from netspec.diagnostics import DataError


def places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Letter case counts only where it tells two columns apart."""
    exact = {name: index for index, name in enumerate(names)}
    folded = {name.casefold(): index for name, index in exact.items() if name not in wanted}
    return [exact.get(name, folded.get(name.casefold())) for name in wanted]


def trained_columns(
    wanted: Sequence[str], names: Sequence[str], in_order: Sequence[int], where: object
) -> list[int] | None:
    """None if they go by their places, `in_order`, since they have no names or wholly new ones."""
    if not (names and wanted) or len({*wanted}) < len(wanted):
        return None
    found = places_of(wanted, names)
    if None not in found:
        return [index for index in found if index is not None]
    has_moved = any(own not in (None, place) for own, place in zip(found, in_order, strict=False))
    if has_moved or 2 * found.count(None) < len(found):
        missing = wanted[found.index(None)]
        raise DataError(f"{where} has no column `{missing}`, which the net was trained on")
    return None
