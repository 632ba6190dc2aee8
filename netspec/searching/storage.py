"""A search's trials in an Optuna study, where they outlast a process and several can share them."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import optuna
from optuna.exceptions import ExperimentalWarning, StorageInternalError, UpdateFinishedTrialError
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError, DatabaseError, SQLAlchemyError

from netspec.backend import changed
from netspec.diagnostics import TrainingError
from netspec.ir.values import expression
from netspec.searching.rounds import Job, Standing, Trial
from netspec.searching.schedule import Speed
from netspec.searching.space import Space

FILE = "search.db"

_HEARTBEAT_SECONDS, _GRACE_SECONDS = 3, 20
_ATTEMPTS = 4
_DRIVERS = {"postgresql": 'pip install "psycopg[binary]"', "mysql": "pip install mysqlclient"}


class Outcome(NamedTuple):
    """A trial with neither a merit nor a failure is void."""

    merit: tuple[float, ...] = ()
    speed: Speed | None = None
    failure: str = ""


def url_in(folder: Path) -> str:
    return URL.create("sqlite", database=str(folder.absolute() / FILE)).render_as_string()


@contextmanager
def connected(url: str, is_shared: bool) -> Iterator[optuna.storages.RDBStorage]:
    """Inside it Optuna is silent, and a fault of the database is a TrainingError."""
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        help = "write it like postgresql://USER@HOST/DATABASE or sqlite:///FILE"
        raise TrainingError("the storage is not the URL of a database", help=help) from None
    log, shown = optuna.logging, address.set(query={})  # which also hides a password
    with changed(log.set_verbosity, log.CRITICAL, log.get_verbosity()), warnings.catch_warnings():
        warnings.simplefilter("ignore", ExperimentalWarning)
        try:
            storage = _storage(url, is_shared)
        except ImportError as error:
            message = f"the storage {shown} needs a driver: {error.__cause__ or error}"
            help = _DRIVERS.get(address.get_backend_name(), "install it with pip")
            raise TrainingError(message, help=help) from None
        except (SQLAlchemyError, StorageInternalError, RuntimeError) as error:
            raise _unusable(shown, error) from None
        try:
            yield storage
        except (SQLAlchemyError, StorageInternalError) as error:
            raise _unusable(shown, error) from None
        finally:
            storage.remove_session()
            storage.engine.dispose()


def _storage(url: str, is_shared: bool) -> optuna.storages.RDBStorage:
    def opened() -> optuna.storages.RDBStorage:
        return optuna.storages.RDBStorage(
            url,
            {"pool_pre_ping": True},  # a connection may lie idle through a long run
            heartbeat_interval=_HEARTBEAT_SECONDS if is_shared else None,
            grace_period=_GRACE_SECONDS,
        )

    # Processes that start together make the tables together, and all but one of them fail.
    for _ in range(_ATTEMPTS - 1 if is_shared else 0):
        with suppress(DatabaseError, StorageInternalError, AssertionError):
            return opened()
        time.sleep(Random().uniform(0.1, 0.6))
    return opened()


def _unusable(address: URL, error: BaseException) -> TrainingError:
    while error.__cause__:
        error = error.__cause__
    cause = str(error).strip().partition("\n")[0]
    return TrainingError(f"cannot use the storage {address}: {cause}")


class Study:
    """Unless it `is_shared`, the caller has it alone, so a trial that seems to run has died."""

    def __init__(
        self, storage: optuna.storages.RDBStorage, name: str, space: Space, is_shared: bool
    ) -> None:
        self._choices = {name: [*map(expression, each)] for name, each in space.choices.items()}
        self._study = optuna.create_study(
            storage=storage,
            sampler=optuna.samplers.RandomSampler(),  # never asked: every trial is enqueued
            study_name=name,
            direction="maximize",
            load_if_exists=True,
        )
        for trial in () if is_shared else self._study.get_trials(states=[TrialState.RUNNING]):
            self._study.tell(trial.number, state=TrialState.FAIL)

    def standing(self) -> Standing:
        optuna.storages.fail_stale_trials(self._study)
        trials = self._study.get_trials(deepcopy=False)
        return Standing([_trial(each) for each in trials if "job" in each.user_attrs])

    def fact(self, name: str) -> Any:
        return self._study.user_attrs.get(name)

    def record(self, name: str, fact: object) -> None:
        self._study.set_user_attr(name, fact)

    def offer(self, job: Job) -> None:
        """A trial has its job from the first, so the later of two claims to it can give way."""
        chosen = {name: expression(job.settings[name]) for name in self._choices}
        self._study.enqueue_trial(chosen, {"job": job._asdict()})

    def work(self, do: Callable[[Job], Outcome]) -> None:
        """Takes the first job on offer, unless another process just has."""

        def objective(trial: optuna.Trial) -> float:
            job = Job(**trial.user_attrs["job"]) if "job" in trial.user_attrs else None
            if not job or self.standing().is_needless(trial.number, job):
                raise optuna.TrialPruned
            for name, choices in self._choices.items():
                trial.suggest_categorical(name, choices)
            outcome = Outcome()
            try:
                outcome = do(job)
            finally:  # also after Ctrl-C, which is no fault of the candidate
                trial.set_user_attr("outcome", outcome._asdict())
            if not outcome.merit:
                raise _FailureError if outcome.failure else optuna.TrialPruned
            return outcome.merit[0]

        # A process that was held up for long finds its trial given up as lost.
        with suppress(UpdateFinishedTrialError):
            self._study.optimize(objective, 1, catch=_FailureError, gc_after_trial=True)


class _FailureError(Exception):
    """Has Optuna mark a trial as failed."""


def _trial(stored: FrozenTrial) -> Trial:
    job, outcome = Job(**stored.user_attrs["job"]), stored.user_attrs.get("outcome")
    if not stored.state.is_finished():
        is_waiting = stored.state == TrialState.WAITING
        return Trial(stored.number, job, "waiting" if is_waiting else "running")
    if not outcome:
        return Trial(stored.number, job, "lost" if stored.state == TrialState.FAIL else "void")
    merit, speed, failure = Outcome(**outcome)
    return Trial(
        stored.number,
        job,
        "done" if merit else "failed" if failure else "void",
        tuple(merit),
        speed and Speed(*speed),
        failure,
    )
