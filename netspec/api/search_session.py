"""A training search from its candidates to its folder: the data, the storage and the results."""

import json
import os
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from netspec.api.devices import Location, check_choice, engine_for, watcher
from netspec.api.search_driver import Driver, Setup
from netspec.data.readers.arrays import Arrays
from netspec.data.sources import name_of, source_of
from netspec.diagnostics import SpecError, TrainingError
from netspec.files import write_text
from netspec.limits import own_recursion_limit
from netspec.runs import recording
from netspec.runs.folder import RUNS, Options
from netspec.searching import storage
from netspec.searching.bench import Bench
from netspec.searching.choosing import Chooser
from netspec.searching.results import Search
from netspec.searching.rounds import Job
from netspec.searching.schedule import Clock
from netspec.searching.space import Listing, Space
from netspec.training.events import Listener, Note
from netspec.training.hardware import DEVICES, PRECISIONS
from netspec.views.drawing.formats import write_picture
from netspec.views.drawing.trade_offs import trade_offs
from netspec.views.text.page import PLAIN_PAGE
from netspec.views.text.search_tables import causes, fitting_text, search_text

RESULT, PLOT = "search.json", "search.png"

_LISTING_SHARE = 0.03
_OPENERS = 20


class Wishes(NamedTuple):
    """The arguments of `search`. `options` are those that each run takes as they are."""

    data: Location | Arrays | None
    options: Mapping[str, Any]
    trials: int | None
    out: Location | None
    storage: str | None
    sample: int
    precision: str
    device: str
    own_process: bool


@own_recursion_limit()
def conduct(space: Space, wishes: Wishes, clock: Clock, tell: Listener) -> Search:
    check_choice("device", wishes.device, DEVICES)
    check_choice("precision", wishes.precision, PRECISIONS)
    if wishes.out is not None:
        _owner_of(Path(wishes.out))
    seed, late = wishes.options["seed"] or 0, clock.elapsed + _LISTING_SHARE * clock.seconds
    listing = space.listing(wishes.sample, seed, False, lambda: clock.elapsed > late)
    if not listing.candidates:
        raise SpecError(f"no setting of `{space.name}` fits", notes=causes(listing))
    tell(Note(fitting_text(listing)))
    chooser = Chooser(listing, space.defaults, seed)
    bench = _bench(space, chooser, wishes, tell)
    for note in (*map(str, bench.first.graph.warnings), *bench.first.data.notes):
        tell(Note(note))
    name, is_shared = _study_name(space, bench), wishes.storage is not None
    folder = RUNS / name if wishes.out is None else Path(wishes.out)
    _claim(folder, name)
    tell(Note(f"Search folder: {folder}"))
    with (
        nullcontext() if is_shared else recording.alone_in(folder, "share a search with --storage"),
        storage.connected(wishes.storage or storage.url_in(folder), is_shared) as database,
    ):
        study = storage.Study(database, name, space, is_shared)
        engine = partial(engine_for, bench.first, wishes.device, 1, wishes.own_process, tell)
        driver = Driver(
            Setup(space, chooser, bench, folder, clock, wishes.trials, engine, tell), study
        )
        driver.run()
        return _written(driver, listing, bench, folder, name, clock)


def _bench(space: Space, chooser: Chooser, wishes: Wishes, tell: Listener) -> Bench:
    """With the likeliest candidate whose recipe is sound."""
    source = None if wishes.data is None else source_of(wishes.data)
    options = Options(
        data=None if source is None else name_of(source),
        precision=None if wishes.precision == "auto" else wishes.precision,
        **wishes.options,
    )
    errors: dict[str, TrainingError] = {}
    while len(errors) < _OPENERS and (candidate := chooser.next(errors)):
        try:
            graph = space.graph(candidate.settings)
            return Bench(graph, options, watcher(tell), None if isinstance(source, str) else source)
        except TrainingError as error:
            errors[Job(0, candidate.settings).key] = error
    raise next(iter(errors.values()))


def _study_name(space: Space, bench: Bench) -> str:
    """The same for all who search the same, wherever their files lie."""
    plan = bench.first
    options = plan.options.model_dump(exclude={"data", "precision", "epochs", "seed"})
    texts = [source.text for source in space.template.sources]
    facts = [texts, space.choices, space.fixed, plan.data.fingerprint, plan.recipe.seed, options]
    digest = sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
    return f"{space.name.lower()}-search-{digest[:10]}"


def _owner_of(folder: Path) -> str | None:
    """The study whose folder it is; None if it is free. Raises TrainingError if it is taken."""
    try:
        # A hidden file is the draft of a process that starts at the same time.
        names = os.listdir(folder) if os.path.lexists(folder) else []
        if all(name.startswith(".") for name in names):
            return None
        return str(json.loads((folder / RESULT).read_bytes())["study"])
    except (OSError, ValueError, KeyError, TypeError):
        help = "choose another --out, or leave it out for a folder under runs/"
        raise TrainingError(f"{folder} is taken, and holds no search", help=help) from None


def _claim(folder: Path, name: str) -> None:
    if (owner := _owner_of(folder)) is None:
        write_text(folder / RESULT, json.dumps({"study": name}) + "\n")
    elif owner != name:
        raise TrainingError(
            f"{folder} holds another search",
            notes=["its spec, choices, data or seed differ from these"],
            help="choose another --out",
        )


def _written(
    driver: Driver, listing: Listing, bench: Bench, folder: Path, name: str, clock: Clock
) -> Search:
    rounds = driver.schedule.lengths if driver.schedule else ()
    tried, best = driver.tried(), driver.best()
    result = Search(listing, folder, name, bench.metric, rounds, tried, best, folder / PLOT, 0)
    write_picture(trade_offs(result), result.plot)
    result = result._replace(seconds=round(clock.elapsed, 1))
    write_text(folder / RESULT, search_text(result, "json", PLAIN_PAGE))
    return result
