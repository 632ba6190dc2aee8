"""What a search does next. It follows from the trials so far, so any process can take it up."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from netspec.searching.schedule import Clock, Schedule, Speed, promoted
from netspec.searching.space import Settings, settings_text

PILOT, FINAL = -1, 1000
"""The stages before and after the rounds, which count from 0."""

KILLED = "its process was killed twice while it trained"


class Job(NamedTuple):
    stage: int
    settings: Settings
    quota: int = 1
    """How many trials its stage may have."""

    @property
    def key(self) -> str:
        return settings_text(dict(sorted(self.settings.items())))


class Trial(NamedTuple):
    """One is `lost` with its process. One is `void` if it was broken off, or not needed."""

    number: int
    job: Job
    state: Literal["waiting", "running", "done", "failed", "lost", "void"]
    merit: tuple[float, ...] = ()
    """The score, then what breaks a tie; the greater the better."""
    speed: Speed | None = None
    failure: str = ""

    @property
    def is_open(self) -> bool:
        return self.state in ("waiting", "running")

    @property
    def counts(self) -> bool:
        return self.state not in ("lost", "void")


class Standing:
    """The trials of all processes, in the order in which they were claimed."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = trials
        self.failures = {each.job.key: each.failure for each in trials if each.state == "failed"}
        # The system ends a process that fills the memory, and would do so at each resumption.
        losses = Counter(
            (each.job.key, each.job.stage)
            for each in trials
            if each.state == "lost" and each.job.stage != FINAL
        )
        self.failures |= {key: KILLED for (key, _), count in losses.items() if count > 1}

    def of(self, stage: int) -> list[Trial]:
        return [each for each in self.trials if each.job.stage == stage and each.counts]

    def done(self, stage: int) -> list[Trial]:
        """The best first."""
        done = (each for each in self.of(stage) if each.state == "done")
        return sorted(done, key=lambda each: each.merit, reverse=True)

    def ranking(self) -> list[Trial]:
        """Each sound candidate's last trial in the rounds: by its stage, then by its merit."""
        stages = sorted({each.job.stage for each in self.trials} - {PILOT, FINAL}, reverse=True)
        last: dict[str, Trial] = {}
        for trial in self._sound(each for stage in stages for each in self.done(stage)):
            last.setdefault(trial.job.key, trial)
        return [*last.values()]

    def is_needless(self, number: int, job: Job) -> bool:
        """Whether earlier claims, made at about the same time, have the job or fill its stage."""
        earlier = [each for each in self.of(job.stage) if each.number < number]
        if job.stage in (PILOT, FINAL):
            earlier = self._sound(earlier)
        return len(earlier) >= job.quota or any(each.job.key == job.key for each in earlier)

    def is_closed(self, stage: int) -> bool:
        return any(each.job.stage > stage and each.state != "void" for each in self.trials)

    def next_in_rounds(
        self, schedule: Schedule, clock: Clock, most: int, newcomer: Callable[[], Settings | None]
    ) -> Job | Literal["wait", "over"]:
        """`newcomer` picks a candidate that has had no trial. Round 0 has at `most` so many."""
        for stage, end in enumerate(schedule.ends):
            if self.is_closed(stage):
                continue
            entered = self.of(stage)
            before = self._sound(self.done(stage - 1)) if stage else []
            if stage and len(before) < 2:
                break
            quota = promoted(len(self.done(stage - 1))) if stage else most
            # One that is half through when the round ends may finish.
            if len(entered) < quota and not clock.is_past(end, schedule.seconds[stage] / 2):
                keys = {each.job.key for each in entered}
                rising = (each.job.settings for each in before[:quota] if each.job.key not in keys)
                if settings := next(rising, None) if stage else newcomer():
                    return Job(stage, settings, quota)
            is_busy = any(each.is_open for each in entered)
            if is_busy and not clock.is_past(end, -schedule.seconds[stage] / 2):
                return "wait"
        return "over"

    def _sound(self, trials: Iterable[Trial]) -> list[Trial]:
        return [each for each in trials if each.job.key not in self.failures]
