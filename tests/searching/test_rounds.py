"""How time is shared out, and what follows from the trials so far. Nothing is trained here."""

from math import inf

import pytest

import netspec
from netspec.searching import schedule
from netspec.searching.choosing import Chooser
from netspec.searching.rounds import FINAL, KILLED, Job, Standing, Trial
from netspec.searching.schedule import Clock, Pace, Schedule, Sizes, Speed

FASHION = Sizes(train=54_000, validation=6_000, test=10_000, batch=128, epochs=100)
TWO_ROUNDS = Schedule((10, 40), (0.2, 0.4), (10, 20))


class Stopped(Clock):
    elapsed = 0

    def __init__(self, seconds, elapsed=0):
        self.seconds, self.elapsed = seconds, elapsed


def standing(*trials):
    """Each is a stage, the value of `n`, and a score or a state."""
    return Standing(
        [
            Trial(number, Job(stage, {"n": n}), end, failure="NaN")
            if isinstance(end, str)
            else Trial(number, Job(stage, {"n": n}), "done", (end,))
            for number, (stage, n, end) in enumerate(trials)
        ]
    )


def following(trials, elapsed=0, seconds=inf, most=5):
    clock = Stopped(seconds, elapsed)
    step = standing(*trials).next_in_rounds(TWO_ROUNDS, clock, most, lambda: {"n": "new"})
    return step if isinstance(step, str) else (step.stage, step.settings["n"])


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("10m", 600), ("1h30m", 5400), ("1.5H", 5400), (45.5, 45.5)]
)
def test_lengths_of_time(text, seconds):
    assert schedule.seconds_of(text) == seconds


@pytest.mark.parametrize("text", ["", "0s", "-5", "m", "10 minutes", "5s3m", inf])
def test_other_texts_are_refused(text):
    with pytest.raises(netspec.TrainingError, match="no length of time"):
        schedule.seconds_of(text)


@pytest.mark.parametrize("total", [150, 600, 3600])
@pytest.mark.parametrize("speed", [Speed(4, 2e-4), Speed(1, 2e-5), Speed(12, 1e-3)])
def test_rounds_grow_and_leave_the_winner_its_share(total, speed):
    made = schedule.timed(FASHION, 500, speed, 15, total)
    assert list(made.lengths) == sorted(set(made.lengths))
    assert list(made.ends) == sorted(made.ends)
    left = total - max([15, *(total * end for end in made.ends)]) - speed.start
    epoch = speed._replace(example=speed.example * made.slowest).epoch(FASHION)
    assert left - speed.closing(FASHION) >= min(100 * epoch, 0.4 * (total - 60)) - 1e-6


def test_ten_minutes_of_twelve_second_epochs_are_two_rounds_of_parts_of_an_epoch():
    made = schedule.timed(FASHION, 500, Speed(4, 12 / 54_000), 15, 600)
    first, second = made.lengths
    assert (first < 27_000 < second <= 108_000, made.slowest) == (True, 1)
    assert made.ends[-1] < 0.4


def test_a_short_time_has_no_trials_and_rules_out_slow_nets():
    made = schedule.timed(FASHION, 500, Speed(4, 1e-3), 15, 45)
    assert made.lengths == ()
    assert 0 < made.slowest < 0.1


def test_without_a_time_the_last_round_is_a_quarter_of_a_run():
    assert schedule.untimed(FASHION._replace(epochs=16), 40).lengths == (13_500, 54_000, 216_000)
    assert schedule.untimed(Sizes(100, 10, 10, 16, 3), 40).lengths == (300,)


def test_the_pace_follows_the_epochs_as_they_turn_out():
    clock, sizes = Stopped(200), Sizes(1000, 0, 0, 10, 100)
    pace, answers = Pace(clock, Speed(7, 0), sizes), []
    for clock.elapsed in (0, 30, 40, 60):
        answers.append(pace())
    # Closing takes 7 + 3 s, and twice that on a slowed machine. The first epoch is not counted.
    assert answers[2:] == [(160 - 20) // 10, (140 - 20) // 15]


def test_the_best_of_a_round_go_on_and_the_last_round_decides():
    first = [(0, 1, 0.5), (0, 2, 0.9), (0, 3, "failed"), (0, 4, 0.7), (0, 5, 0.6)]
    assert following(first[:4]) == (0, "new")
    assert following(first) == (1, 2)
    assert following([*first, (1, 2, 0.4)]) == (1, 4)
    both = [*first, (1, 2, 0.4), (1, 4, 0.45)]
    assert following(both) == "over"
    assert [each.job.settings["n"] for each in standing(*both).ranking()] == [4, 2, 5, 1]
    failed = standing(*both, (FINAL, 4, "failed"))
    assert failed.ranking()[0].job.settings == {"n": 2}


def test_a_round_ends_with_its_time_and_waits_only_a_little_for_other_processes():
    trials = [(0, 1, 0.5), (0, 2, 0.9), (0, 3, "running")]
    steps = [following(trials, elapsed, 100) for elapsed in (14, 16, 26, 31)]
    assert steps == [(0, "new"), "wait", (1, 2), "over"]
    assert following(trials, 10**6, most=3) == "wait"


def test_a_lost_trial_is_done_again_but_only_once():
    first = [(0, 1, 0.5), (0, 2, 0.9), (0, 3, 0.7), (1, 2, "lost")]
    assert following(first) == (1, 2)
    assert following([*first, (1, 2, "lost")]) == (1, 3)
    assert standing(*first, (1, 2, "lost")).failures == {"n=2": KILLED}
    assert standing((FINAL, 1, "lost"), (FINAL, 1, "lost")).failures == {}


def test_of_two_claims_the_later_gives_way():
    claims = standing(
        (0, 1, "running"), (0, 1, "waiting"), (FINAL, 1, "running"), (FINAL, 2, "running")
    )
    assert [claims.is_needless(t.number, t.job) for t in claims.trials] == [
        False,
        True,
        False,
        True,
    ]
    assert not claims.is_needless(9, Job(0, {"n": 2}, quota=3))


def test_the_defaults_go_first_then_large_nets_then_those_near_the_best():
    net = netspec.loads("net A(n=3, lr=1) { input(1); dense(n); train(lr=lr) }")
    listing = netspec.candidates(net, over={"n": [3, 90, 100], "lr": range(1, 41)})
    chooser, scored = Chooser(listing, {"n": 3, "lr": 1}, seed=0), {}
    for _ in range(24):
        settings = chooser.next(scored, scored).settings
        scored[Job(0, settings).key] = (
            settings,
            -abs(settings["lr"] - 30) - 50 * (settings["n"] < 9),
        )
    first, *rest = (settings for settings, _ in scored.values())
    assert (first, len(scored)) == ({"n": 3, "lr": 1}, 24)
    assert all(each["n"] > 3 for each in rest)
    # Settings drawn at random would be 12.5 away on average.
    assert sum(abs(each["lr"] - 30) for each in rest[-10:]) / 10 < 7
    assert chooser.next(scored, most_macs=50).macs == 3
