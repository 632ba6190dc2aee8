"""One process's part in a training search: it takes the next job until the winner is trained."""

import shutil
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from itertools import count
from math import floor, inf
from pathlib import Path
from typing import NamedTuple

from netspec.api.devices import interruptible, running
from netspec.backend import seeded
from netspec.diagnostics import NetspecError, TrainingError, counted
from netspec.ir.values import expressions
from netspec.runs import recording
from netspec.runs.folder import Run, is_run
from netspec.searching import schedule
from netspec.searching.bench import Bench, trial
from netspec.searching.choosing import Chooser
from netspec.searching.results import Best, Tried
from netspec.searching.rounds import FINAL, PILOT, Job, Standing
from netspec.searching.schedule import Clock, Pace, Schedule, Speed
from netspec.searching.space import Settings, Space, candidate_of, settings_text
from netspec.searching.storage import Outcome, Study
from netspec.training.engines import Engine
from netspec.training.events import Listener, Note, Trying
from netspec.training.planning import Plan
from netspec.views.scores import headline, sidelines
from netspec.views.text.search_tables import score_text

BEST = "best"

_POLL_SECONDS = 0.5
# The winner is planned a little short, so that it seldom has to be cut.
_PLANNED = 0.96
_CAUSES_SHOWN = 5


class Setup(NamedTuple):
    space: Space
    chooser: Chooser
    bench: Bench
    folder: Path
    clock: Clock
    trials: int | None
    start: Callable[[], Engine]
    tell: Listener


class _LateError(Exception):
    """Ends a trial that would take the winner's time."""


def _make_way(run: Run) -> None:
    """An unfinished one is of a winner that failed. A finished one is another study's."""
    if run.finished:
        places = (run.folder.with_name(f"{BEST}-{number}") for number in count(1))
        run.folder.rename(next(place for place in places if not place.exists()))
    else:
        shutil.rmtree(run.folder)


class Driver:
    def __init__(self, setup: Setup, study: Study) -> None:
        self._setup, self._study = setup, study
        self._space, self._bench, self._clock = setup.space, setup.bench, setup.clock
        self._start = cache(setup.start)
        self._is_timed = setup.clock.seconds < inf
        self._most = min(setup.trials or inf, len(setup.chooser.candidates))
        self._sizes = self._bench.sizes(self._bench.first, self._is_timed)

    def run(self) -> None:
        standing = self._study.standing()
        if not self._is_timed:
            self._plan_rounds(None)
        elif pilots := standing.done(PILOT):
            self._plan_rounds(pilots[0].speed, self._macs(pilots[0].job.settings))
        if standing.done(FINAL):
            self._say(f"The search in {self._setup.folder} has finished already")
        elif done := sum(each.job.stage > PILOT for each in standing.trials if each.counts):
            self._say(f"Going on after {counted(done, 'trial')}")
        while not (standing := self._study.standing()).done(FINAL):
            is_offered = any(each.state == "waiting" for each in standing.trials)
            if not is_offered and (job := self._next(standing)):
                self._study.offer(job)
            elif not is_offered:
                self._wait()
                continue
            self._study.work(self._do)

    @property
    def schedule(self) -> Schedule | None:
        if not (stored := self._study.fact("schedule")):
            return None
        lengths, ends, seconds, slowest = stored
        return Schedule(tuple(lengths), tuple(ends), tuple(seconds), slowest)

    def best(self) -> Best:
        best, own = Best(**self._study.fact("best")), self._setup.folder / BEST
        is_own = is_run(own) and Run(own).finished
        return best._replace(run=own if is_own else Path(best.run))

    def tried(self) -> tuple[Tried, ...]:
        standing = self._study.standing()
        failed = [each for each in standing.trials if each.job.key in standing.failures]
        ranked = [*standing.done(FINAL), *standing.ranking(), *failed]
        jobs = {each.job.key: each.job for each in ranked}
        scores: dict[str, list[float]] = {key: [] for key in jobs}
        for each in sorted(standing.trials, key=lambda each: each.job.stage):
            if each.state == "done" and PILOT < each.job.stage < FINAL and each.job.key in jobs:
                scores[each.job.key].append(self._bench.score(each.merit))
        return tuple(
            Tried(
                candidate_of(job.settings, self._space.analysis(job.settings)),
                tuple(scores[key]),
                standing.failures.get(key, ""),
            )
            for key, job in jobs.items()
        )

    def _next(self, standing: Standing) -> Job | None:
        """None while another process has what must come first."""
        if any(each.is_open for each in (*standing.of(PILOT), *standing.of(FINAL))):
            return None
        if self._is_timed and not standing.done(PILOT):
            first = self._setup.chooser.next(standing.failures)
            if not first or len(standing.failures) >= self._most:
                raise self._all_failed(standing)
            return Job(PILOT, first.settings)
        assert self.schedule
        step = standing.next_in_rounds(
            self.schedule, self._clock, int(self._most), lambda: self._newcomer(standing)
        )
        if step != "over":
            return step if isinstance(step, Job) else None
        if ranking := standing.ranking():
            return Job(FINAL, ranking[0].job.settings)
        if standing.of(0) or not (untried := self._newcomer(standing)):
            raise self._all_failed(standing)
        return Job(FINAL, untried)

    def _newcomer(self, standing: Standing) -> Settings | None:
        assert self.schedule
        most_macs = inf
        if self.schedule.slowest < 1:
            most_macs = self.schedule.slowest * self._macs(standing.done(PILOT)[0].job.settings)
        taken = {*standing.failures, *(each.job.key for each in standing.of(0))}
        scored = {each.job.key: (each.job.settings, each.merit[0]) for each in standing.done(0)}
        candidate = self._setup.chooser.next(taken, scored, most_macs)
        return candidate and candidate.settings

    def _wait(self) -> None:
        if self._clock.left < schedule.CLOSING_SECONDS / 2 + _POLL_SECONDS:
            help = "run the same command again for the result"
            raise TrainingError("the time is up, and another process is still training", help=help)
        time.sleep(_POLL_SECONDS)

    def _do(self, job: Job) -> Outcome:
        if job.stage == FINAL:
            return self._final(job)
        self._start()  # a missing GPU is no fault of the candidate
        try:
            plan = self._bench.plan(self._space.graph(job.settings))
            return self._pilot(plan) if job.stage == PILOT else self._trial(job, plan)
        except _LateError:
            if job.stage == PILOT:
                raise self._too_little_time() from None
            self._say(f"Round {job.stage + 1}: {self._title(job)}: stopped, as time is short")
            return Outcome()
        except NetspecError as error:
            return self._failure(job, error)

    def _pilot(self, plan: Plan) -> Outcome:
        speed = self._train(self._bench.pilot(plan), until=1)[1]
        assert speed
        self._plan_rounds(speed, plan.analysis.totals.macs)
        return Outcome((0,), speed)

    def _plan_rounds(self, speed: Speed | None, macs: int = 0) -> None:
        """Until trials have begun, a command with another time plans them anew."""
        clock, most, study = self._clock, int(self._most), self._study
        if study.fact("planned for") == str(clock.seconds) or study.standing().is_closed(PILOT):
            return
        if speed:
            made = schedule.timed(self._sizes, most, speed, clock.elapsed, clock.seconds)
        else:
            made = schedule.untimed(self._sizes, most)
        study.record("schedule", made)
        study.record("planned for", str(clock.seconds))
        if 0 < made.slowest < 1:
            self._say(f"Nets of over {made.slowest * macs:,.0f} MACs are too slow for this time")
        if not made.lengths and most > 1:
            self._say("There is no time for trials, so the likeliest candidate is trained")

    def _trial(self, job: Job, plan: Plan) -> Outcome:
        assert self.schedule
        lengths, ends, seconds, _ = self.schedule
        until = ends[-1] + seconds[-1] / self._clock.seconds
        merit, speed = self._train(self._bench.shortened(plan, lengths[job.stage]), until)
        score = score_text(self._bench.metric, self._bench.score(merit))
        self._say(f"Round {job.stage + 1} of {len(lengths)}: {score}  {self._title(job)}")
        return Outcome(merit, speed)

    def _train(self, plan: Plan, until: float) -> tuple[tuple[float, ...], Speed | None]:
        """It is broken off at that share of the time."""
        examples = plan.recipe.epochs * len(plan.data.train)
        with self._running(plan), seeded(plan.recipe.seed), interruptible(self._setup.tell) as tell:

            def watch(share: float) -> None:
                tell(Trying(round(share * examples), examples))
                if share < 1 and self._clock.is_past(until):
                    raise _LateError

            epoch, speed = trial(plan, self._start(), watch)
        return self._bench.merit(epoch), speed

    def _final(self, job: Job) -> Outcome:
        folder = self._setup.folder / BEST
        earlier = Run(folder) if is_run(folder) else None
        if earlier:
            with recording.alone_in(folder):
                if earlier.record.settings != expressions(job.settings):
                    _make_way(earlier)
                    earlier = None
        if not earlier:
            recording.check_free(folder, self._space.graph(job.settings))
        if not (earlier and earlier.finished):
            plan, pace = self._winner_plan(job, earlier)
            self._say(f"Winner: {self._title(job)}, for {counted(plan.recipe.epochs, 'epoch')}")
            self._start()
            try:
                self._finish(plan, folder, pace)
            except TrainingError as error:
                return self._failure(job, error)
        run = Run(folder)
        metrics, kept = run.metrics, run.history[run.metrics.kept_epoch - 1]
        if metrics.epochs < run.recipe.epochs and not run.recipe.patience:
            self._say(f"To end in time, it took {counted(metrics.epochs, 'epoch')}")
        merit, tested = self._bench.merit(kept), run.evaluation.main
        best = Best(
            job.settings,
            folder,
            metrics.epochs,
            self._bench.score(merit),
            metrics.test_accuracy,
            metrics.test_loss,
            metrics.test_balanced_accuracy,
            metrics.test_mean_iou,
            "\n".join([headline(tested), *sidelines(tested)]),
        )
        self._study.record("best", best._asdict() | {"run": str(folder.absolute())})
        return Outcome(merit)

    def _winner_plan(self, job: Job, earlier: Run | None) -> tuple[Plan, Pace | None]:
        graph = self._space.graph(job.settings)
        plan = self._bench.resumed(earlier) if earlier else self._bench.plan(graph)
        if not self._is_timed:
            return plan, None
        sizes, speed = self._bench.sizes(plan, is_timed=True), self._speed(job)
        # Only what cannot be done is refused: the time for closing is a generous guess.
        if (short := speed.start + speed.epoch(sizes) - self._clock.left) > 0:
            raise self._too_little_time(short + speed.closing(sizes))
        fitting = _PLANNED * speed.training_time(sizes, self._clock.left) / speed.epoch(sizes)
        epochs = max(1, min(sizes.epochs, floor(fitting)))
        return plan if earlier else self._bench.plan(graph, epochs), Pace(self._clock, speed, sizes)

    def _finish(self, plan: Plan, folder: Path, pace: Pace | None) -> None:
        with self._running(plan), seeded(plan.recipe.seed), interruptible(self._setup.tell) as tell:
            from netspec.api import finishing

            finishing.lead(plan, self._start(), tell, folder, pace=pace)

    def _speed(self, job: Job) -> Speed:
        """That of the candidate's longest trial; or else the pilot's, scaled by the MACs."""
        standing = self._study.standing()
        own = (each for each in standing.trials if each.job.key == job.key and each.speed)
        measured = max([*standing.done(PILOT), *own][::-1], key=lambda each: each.job.stage)
        assert measured.speed
        scale = self._macs(job.settings) / self._macs(measured.job.settings)
        return measured.speed._replace(example=measured.speed.example * scale)

    def _running(self, plan: Plan) -> AbstractContextManager[None]:
        return running(self._start(), f"with batches of {plan.batch}", "")

    def _macs(self, settings: Settings) -> int:
        return max(1, self._space.analysis(settings).totals.macs)

    def _title(self, job: Job) -> str:
        return settings_text({name: job.settings[name] for name in self._space.choices})

    def _say(self, text: str) -> None:
        self._setup.tell(Note(text))

    def _failure(self, job: Job, error: NetspecError) -> Outcome:
        self._say(f"Dropped: {self._title(job)}: {error.diagnostics[0].message}")
        return Outcome(failure=error.diagnostics[0].message)

    def _all_failed(self, standing: Standing) -> TrainingError:
        notes = [f"{key}: {cause}" for key, cause in standing.failures.items()]
        help = "the search remembers these; with another --out it starts afresh"
        return TrainingError(
            "no candidate could be trained", notes=notes[:_CAUSES_SHOWN], help=help
        )

    def _too_little_time(self, missing: float = 0) -> TrainingError:
        needed = f"at least {self._clock.seconds + missing:,.0f}s" if missing else "more"
        return TrainingError(
            f"{self._clock.seconds:g} s are too few to train a candidate for one epoch",
            help=f"give --time {needed}; the search goes on where it is",
        )
