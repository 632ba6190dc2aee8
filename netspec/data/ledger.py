"""Which examples a model has met, by their content, over all the runs that made it."""

import io
from typing import NamedTuple

import numpy as np

from netspec.data.digests import distinct
from netspec.data.examples import Array

_NONE = np.zeros(0, np.uint64)
_FEW_GROUPS = 2


class Ledger(NamedTuple):
    """Digests, as a `Pool` has them."""

    trained: Array = _NONE
    validated: Array = _NONE
    tested: Array = _NONE
    """Of the last run alone, in the order of its test part."""

    def after(self, train: Array, validation: Array, test: Array) -> "Ledger":
        """With one more run, on examples of these identities."""
        trained, validated = distinct(self.trained, train), distinct(self.validated, validation)
        validated = validated[~among(validated[:, None], np.append(trained, test))]
        digests = test.ravel()
        return Ledger(trained, validated, digests[np.sort(np.unique(digests, True)[1])])

    def in_test_order(self, ids: Array) -> Array:
        """The rows, with those of the test part first and in its order."""
        places = dict(zip(self.tested.tolist(), range(len(self.tested)), strict=True))
        ranks = [places.get(digest, len(places)) for digest in ids[:, 0].tolist()]
        return np.argsort(ranks, kind="stable")

    def to_bytes(self) -> bytes:
        np.savez(buffer := io.BytesIO(), **self._asdict())
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Ledger":
        with np.load(io.BytesIO(data)) as stored:
            return cls(*(stored[name] for name in cls._fields))


def among(ids: Array, digests: Array) -> Array:
    """For each example, whether any of its digests is one of these."""
    if not digests.size:
        return np.zeros(len(ids), bool)
    known = np.sort(digests, axis=None)
    places = np.searchsorted(known, ids).clip(max=len(known) - 1)
    return np.asarray((known[places] == ids).any(axis=1))


def telling(ids: Array, groups: Array | None) -> Array:
    """The digests that tie an example's group to others.

    An example that many groups have, such as an idle stretch, ties none.
    """
    if groups is None:
        return ids
    _, contents = np.unique(ids[:, 0], return_inverse=True)
    _, members = np.unique(groups, return_inverse=True)
    owners = np.bincount(distinct(contents * len(ids) + members) // len(ids))
    common = owners[contents] > _FEW_GROUPS
    common &= np.isin(members, members[~common])  # a group of nothing else is a copy
    return np.where(common[:, None], groups[:, None].astype(np.uint64), ids)


def seen_in(ids: Array, groups: Array | None, digests: Array) -> Array:
    """As `among`, but a group of which the model has seen one example counts as seen."""
    seen = among(ids, digests)
    if groups is None or not seen.any():
        return seen
    return seen | np.isin(groups, groups[among(telling(ids, groups), digests)])


def seen_help(groups: Array | None) -> str:
    help = "a model is scored only on examples that it has not been trained on"
    return help if groups is None else f"{help}; groups go by name, so give new ones new names"
