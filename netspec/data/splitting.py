"""Which examples go into which part: shuffled, stratified, seeded, and never one into two."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from netspec.data.digests import distinct
from netspec.data.examples import Array
from netspec.data.ledger import Ledger, among, seen_help, seen_in, telling
from netspec.diagnostics import DataError, counted
from netspec.ir.recipe import Recipe

TEST_SHARE = 0.1

# How readily an example is held out: those that had this part in an earlier run go first.
_HAD_THE_PART, _NEW, _HAD_ANOTHER, _NEVER = range(4)


class Given(NamedTuple):
    """One of the parts that a source has."""

    name: str
    ids: Array
    """Examples that share any of these stay together. A group's digest is among them."""
    strata: Array
    """A number for each example. A part that is split off has each in proportion."""
    groups: Array | None = None


class Choice(NamedTuple):
    """Some rows of one of the source's parts."""

    part: str
    rows: Array


class Split(NamedTuple):
    parts: dict[str, Choice]
    notes: list[str]


def split(given: Mapping[str, Given], recipe: Recipe, earlier: Ledger) -> Split:
    """The test part goes first, so the validation share does not change what it holds.

    `earlier` is what the weights that training starts from have met.
    """
    if "train" not in given:
        raise DataError(f"there is only {next(iter(given.values())).name}, and no training part")
    parts, notes = _apart(given, earlier)
    whole, rows = given["train"], parts["train"].rows
    ties = telling(whole.ids, whole.groups)
    groups, strata = _together(whole._replace(ids=ties))
    if copies := len(rows) - len(distinct(whole.ids[rows, 0])):
        notes.append(f"{whole.name} repeats {counted(copies, 'example')}; equal ones share a part")
    for part, share, had in (
        ("test", TEST_SHARE, earlier.tested),
        ("validation", recipe.validation, earlier.validated),
    ):
        if part in parts or not share:
            continue
        ids = ties[rows]
        readiness = np.full(len(rows), _NEW)
        readiness[among(ids, np.concatenate([earlier.tested, earlier.validated]))] = _HAD_ANOTHER
        readiness[among(ids, had)] = _HAD_THE_PART
        readiness[among(ids, earlier.trained)] = _NEVER
        kept, held = hold_out(strata[rows], share, recipe.seed, groups[rows], readiness)
        seen = int((readiness == _NEVER).sum())
        if ties is not whole.ids:
            trained = np.append(whole.ids[rows[kept]], earlier.trained)
            if (common := among(whole.ids[rows[held]], trained)).any():
                held, count = held[~common], counted(int(common.sum()), "example")
                notes.append(f"{count} of the {part} part left out, as training has the same")
        if len(held):
            parts[part], rows = Choice("train", rows[held]), rows[kept]
        elif part == "test" or not seen:
            raise _too_small(whole, part, groups[rows], seen)
        if seen and part == "test":
            notes.append(f"The weights were trained on {counted(seen, 'example')} of {whole.name},")
            notes[-1] += " which are left out of validation and test"
    return Split(parts | {"train": Choice("train", rows)}, notes)


def _apart(given: Mapping[str, Given], earlier: Ledger) -> Split:
    """The given parts without overlap. Training gives way to validation, and both to test."""
    parts: dict[str, Choice] = {}
    notes = []
    for part in (each for each in ("test", "validation", "train") if each in given):
        name, ids, _, groups = given[part]
        causes = {}
        for later, choice in parts.items():
            if groups is not None and (others := given[later].groups) is not None:
                causes[f"of a group in the {later} part"] = np.isin(groups, others[choice.rows])
            causes[f"also in the {later} part"] = among(ids, given[later].ids[choice.rows])
        if part != "train":
            causes["what the weights were trained on"] = seen_in(ids, groups, earlier.trained)
        kept = np.ones(len(ids), bool)
        for cause, found in causes.items():
            if count := int((found & kept).sum()):
                notes.append(f"{counted(count, 'example')} of {name} left out, as {cause}")
                kept &= ~found
                if not kept.any() and part != "validation":
                    raise DataError(f"all of {name} is {cause}", help=seen_help(groups))
        if kept.any():
            parts[part] = Choice(part, np.flatnonzero(kept))
    return Split(parts, notes)


def _together(whole: Given) -> tuple[Array, Array]:
    """For each example, a number that those share which must stay together; and its stratum."""
    digests, members = np.unique(whole.ids, return_inverse=True)
    groups, before = np.arange(len(whole.ids)), None
    while before is None or not np.array_equal(groups, before):  # any shared digest joins two
        before, least = groups, np.full(len(digests), len(groups))
        np.minimum.at(least, members.ravel(), groups.repeat(whole.ids.shape[1]))
        groups = groups[least[members].min(axis=1)]
    if whole.groups is None:
        return groups, whole.strata
    # Groups of several classes make a stratum of their own.
    _, firsts, members = np.unique(groups, True, True)
    mixed = groups[whole.strata != whole.strata[firsts][members]]
    return groups, np.where(np.isin(groups, mixed), whole.strata.max() + 1, whole.strata)


def _too_small(whole: Given, part: str, groups: Array, seen: int) -> DataError:
    unit, name = "different example" if whole.groups is None else "group", whole.name
    cause = f"training would have only {counted(len(np.unique(groups)), unit)}, one to a class"
    if seen:
        cause = f"the weights were trained on {seen:,} of its {counted(len(groups), 'example')}"
    return DataError(
        f"{name} is too small to split off a {part} part: {cause}",
        help=seen_help(whole.groups) if seen else "add examples, or give that part yourself",
    )


def hold_out(
    strata: Array,
    share: float,
    seed: int,
    groups: Array | None = None,
    readiness: Array | None = None,
) -> tuple[Array, Array]:
    """The rows that are kept and held out. Every stratum keeps at least one.

    Rows of one of the `groups` stay together. The lowest `readiness` of a stratum goes first.
    """
    groups = np.arange(len(strata)) if groups is None else groups
    _, firsts, members, weights = np.unique(groups, True, True, True)
    in_order = np.argsort(firsts)
    shuffled = in_order[np.random.default_rng(seed).permutation(len(firsts))]
    tiers = np.zeros(len(firsts), int)
    if readiness is not None:
        np.maximum.at(tiers, members, readiness)
    # One example that fills much of the data, such as a blank one, would be all of a small part.
    tiers[weights > max(2 * np.median(weights), share * len(strata) / 2)] = _NEVER
    classes, tiers = strata[firsts][shuffled], tiers[shuffled]
    sizes = np.bincount(classes)
    ranks = np.empty(len(shuffled))
    ranks[np.lexsort((tiers, classes))] = np.concatenate([np.arange(n) for n in sizes])
    # Taking groups in order of how far each is through its stratum serves all in proportion.
    free = (ranks + 1 < sizes[classes]) & (tiers != _NEVER)
    progress = np.where(free, (ranks + 0.5) / sizes[classes], np.inf)
    count = min(max(1, round(share * len(shuffled))), int(free.sum()))
    held = np.zeros(len(shuffled), bool)
    held[np.argsort(progress, kind="stable")[:count]] = True
    places = np.argsort(shuffled)[members]
    rows = np.argsort(places, kind="stable")
    return rows[~held[places[rows]]], rows[held[places[rows]]]
