"""Searches that train, on tiny nets."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import optuna
import pytest

import netspec
from netspec.api import finishing
from netspec.runs.folder import Run
from netspec.searching import bench
from netspec.searching.rounds import FINAL, PILOT
from netspec.searching.schedule import Pace, Speed
from netspec.training import planning
from netspec.training.events import Note
from tests.runs.small import bars, finish, start, weights_of, write_bars

SPEC = """
net Bars(width=4, lr=0.03, batch=16) {
  input(8x8x1); flatten; dense(width, act=relu); dense(3, act=softmax)
  expect params <= 600
  search(width=[8, 9], lr=[1e-6, 0.03, 1e25])
  train(optimizer=adam, lr=lr, batch=batch, epochs=4)
}
"""
NETSPEC = ("-m", "netspec")


def prepare(folder):
    (folder / "bars.net").write_text(SPEC)
    return folder / "bars.net", write_bars(folder)


def trials_in(url):
    """The stage, settings and state of each."""
    (name,) = optuna.get_all_study_names(url)
    trials = optuna.load_study(study_name=name, storage=url).trials
    jobs = [(each.user_attrs.get("job"), each.state.name) for each in trials]
    return [(job["stage"], job["settings"], state) for job, state in jobs if job]


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A search of the three settings that fit, interrupted once and then taken up again."""
    folder = tmp_path_factory.mktemp("search")
    spec, data = prepare(folder)
    calls, notes = [], []

    def listen(event):
        if isinstance(event, Note):
            notes.append(event.text)
            if event.text.startswith("Winner") and "resumed" not in calls:
                raise KeyboardInterrupt

    def counting(patch, module, name):
        function = getattr(module, name)
        patch.setattr(module, name, lambda *a: calls.append(name) or function(*a))

    options = {"data": data, "time": "1h", "out": folder / "out", "progress": listen}
    with pytest.MonkeyPatch.context() as patch:
        counting(patch, planning, "read_source")
        counting(patch, finishing, "evaluate")
        with pytest.raises(KeyboardInterrupt):
            netspec.search(spec, **options)
        calls.append("resumed")
        result = netspec.search(spec, **options)
    return SimpleNamespace(spec=spec, data=data, result=result, calls=calls, notes=notes)


def test_the_candidate_that_learns_wins_and_one_that_overflows_is_dropped(searched):
    won, idle, overflown = searched.result.tried
    assert won.candidate.settings == searched.result.best.settings == {"width": 8, "lr": 0.03}
    assert (won.scores, idle.scores < (0.7,), overflown.scores) == ((1,), True, ())
    assert "the loss became" in overflown.failure
    assert (searched.result.best.test_accuracy, searched.result.best.epochs) == (1, 4)


def test_data_is_read_once_and_only_the_winner_is_tested(searched):
    assert searched.calls == ["read_source", "resumed", "read_source", "evaluate"]


def test_taking_it_up_again_repeats_no_trial(searched):
    trials = trials_in(f"sqlite:///{searched.result.folder}/search.db")
    ended = [settings["lr"] for stage, settings, end in trials if (stage, end) == (0, "COMPLETE")]
    assert sorted(ended) == [1e-6, 0.03]
    assert sum(settings["lr"] == 1e25 for _, settings, _ in trials) == 1
    assert any(note.startswith("Going on after") for note in searched.notes)


def test_a_finished_search_prints_its_result_again(cli, searched):
    folder, options = searched.result.folder, ["--data", searched.data, "--trials", 3]
    result = cli("search", searched.spec, *options, "--out", folder, "--format", "json")
    found = json.loads(result.stdout)
    assert "has finished already" in result.stderr
    assert found == json.loads((folder / "search.json").read_text())
    assert (found["best"]["run"], found["best"]["settings"]["lr"]) == (str(folder / "best"), 0.03)
    assert found["dropped"] == [{"cause": "`params <= 600` fails", "settings": 3}]
    assert (folder / "search.png").read_bytes().startswith(b"\x89PNG")
    for format in ("table", "csv", "markdown", "latex"):
        assert "547" in netspec.table(searched.result, format)  # 8·64 + 8 + 3·8 + 3 parameters
    assert "Number 3 failed: the loss became" in netspec.table(searched.result)


@pytest.mark.slow
def test_a_finished_winner_outlives_a_new_study_in_its_folder(searched, tmp_path):
    folder = shutil.copytree(searched.result.folder, tmp_path / "out")
    record = folder / "best" / "run.json"
    fields = json.loads(record.read_text())
    record.write_text(earlier := json.dumps(fields | {"settings": {"width": "8", "lr": "0.02"}}))
    storage = f"sqlite:///{tmp_path}/other.db"
    netspec.search(searched.spec, data=searched.data, trials=2, out=folder, storage=storage)
    assert (folder / "best-1" / "run.json").read_text() == earlier


def test_a_folder_of_something_else_is_left_alone(cli, searched):
    command = ["search", searched.spec, "--data", searched.data, "--trials", 1, "--out"]
    assert "holds no search" in cli(*command, searched.result.best.run).stderr
    assert "holds another search" in cli(*command, searched.result.folder, "--seed", 5).stderr


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("search.db", "not the URL of a database"),
        ("nonesuch:///x", "cannot use the storage"),
        ("sqlite+pysqlcipher://:secret@/x", "needs a driver"),
    ],
)
def test_a_storage_that_cannot_be_used_is_named(cli, searched, tmp_path, url, words):
    options = ["--data", searched.data, "--trials", 1, "--out", tmp_path, "--storage", url]
    result = cli("search", searched.spec, *options)
    assert (result.status, words in result.stderr, "secret" in result.stderr) == (1, True, False)


def test_other_commands_take_the_winner(cli, searched, tmp_path):
    run = searched.result.best.run
    assert netspec.analyze(run).totals.params == 547
    assert netspec.analyze(run, width=2).totals.params == 139
    assert "dense(8, act=relu)" in cli("analyze", run).stdout
    assert "547" in cli("diff", searched.spec, run).stdout
    assert cli("draw", run, "-o", tmp_path / "net.svg").status == 0
    assert "width=8" in (tmp_path / "net.svg").read_text()


def test_uneven_classes_come_with_the_balanced_accuracy(tmp_path):
    text = "net A(n=2) { input(3); dense(n); dense(2, act=softmax); search(n=[2]) }"
    data = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 4 == 0
    result = netspec.search(netspec.loads(text), data=data, trials=1, epochs=1, out=tmp_path)
    balanced = Run(result.best.run).metrics.test_balanced_accuracy
    shown = " ".join(netspec.table(result).split())
    assert f"Balanced accuracy: {balanced:.2%}; always guessing the commonest class" in shown
    assert json.loads(netspec.table(result, "json"))["best"]["test_balanced_accuracy"] == balanced


def test_a_loss_with_dice_is_not_ranked_beside_one_without():
    text = """net A(weights=auto) {
      input(6x6x1); conv(2, 1, act=softmax); train(class_weight=weights)
    }"""
    x = np.random.default_rng(0).normal(size=(30, 6, 6, 1))
    options = planning.Options(data="(arrays)")
    made = bench.Bench(netspec.loads(text), options, None, (x, x[..., 0] > 1.5))
    with pytest.raises(netspec.TrainingError, match="its loss is another"):
        made.plan(netspec.loads(text.replace("auto", "none")))


def test_trials_share_one_validation_part_and_data_that_suits(tmp_path):
    text = """net A(size=8, seed=0, n=4) {
      input((size, size, 1)); flatten; dense(n); dense(3, act=softmax)
      train(seed=seed, warmup=2, epochs=20, patience=3, schedule=step(10, 0.1), optimizer=sgd)
    }"""
    options = planning.Options(data=str(write_bars(tmp_path)))
    made = bench.Bench(netspec.loads(text), options, None, None)
    wider, larger = (made.plan(netspec.loads(text, **each)) for each in ({"n": 9}, {"size": 12}))
    assert wider.data is made.first.data
    assert larger.data.validation.arrays[0][0].shape[1:] == (12, 12, 1)
    assert np.array_equal(larger.data.ids["validation"], wider.data.ids["validation"])
    with pytest.raises(netspec.TrainingError, match="validated on other examples"):
        made.plan(netspec.loads(text, seed=1))
    part, twice = (made.shortened(wider, count) for count in (30, 2 * len(wider.data.train)))
    assert (len(part.data.train), part.recipe.epochs, part.recipe.patience) == (30, 1, None)
    assert (twice.recipe.epochs, twice.recipe.warmup, twice.recipe.schedule.args) == (
        2,
        0.2,
        (1, 0.1),
    )
    assert part.data.validation is twice.data.validation is wider.data.validation


@pytest.mark.slow
def test_the_winner_is_the_run_that_train_gives_and_exports(searched, tmp_path):
    best = searched.result.best
    net = netspec.load(searched.spec, **best.settings)
    run = netspec.train(net, data=searched.data, out=tmp_path / "run")
    assert np.array_equal(weights_of(run.folder), weights_of(best.run))
    netspec.export(best.run, tmp_path / "best.tflite", int8=True)
    assert (tmp_path / "best.tflite").stat().st_size <= searched.result.tried[0].candidate.flash


@pytest.mark.slow
def test_a_winner_that_runs_late_ends_its_schedule_early(tmp_path, monkeypatch):
    answers = iter([50, 50, 2, 1])
    monkeypatch.setattr(Pace, "__call__", lambda self: next(answers))
    text = SPEC.replace("epochs=4", "epochs=8, schedule=cosine")
    result = netspec.search(
        netspec.loads(text), over={"lr": [0.03]}, data=bars(120), time="1h", out=tmp_path
    )
    rates = [epoch.lr for epoch in Run(result.best.run).history]
    # Two epochs of a cosine over eight, and then the last two of one over four.
    assert rates == pytest.approx(
        [0.015 * (1 + np.cos(np.pi * x)) for x in (0, 1 / 8, 2 / 4, 3 / 4)], 1e-4
    )


@pytest.mark.slow
def test_too_little_time_is_an_error_and_more_time_brings_the_trials_back(tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "Speed", lambda start, example: Speed(1, 100))
    net, options = netspec.loads(SPEC), {"over": {"lr": [1e-6, 0.03]}, "data": bars(120)}
    with pytest.raises(netspec.TrainingError, match="too few to train a candidate for one epoch"):
        netspec.search(net, time="1h", out=tmp_path, **options)
    result = netspec.search(net, time="1000h", out=tmp_path, **options)
    assert [len(each.scores) for each in result.tried] == [1, 1]


@pytest.mark.slow
def test_a_regression_is_ranked_by_its_loss_and_a_net_too_large_is_dropped(tmp_path):
    text = """net A(n=4, lr=0.05) {
      input(4x1); upsample(n); global_avgpool; dense(1)
      train(optimizer=adam, lr=lr, batch=32, epochs=30, loss=mse)
    }"""
    x = np.random.default_rng(0).normal(size=(200, 4, 1)).astype(np.float32)
    over = {"n": [1, 10**11], "lr": [1e-6, 0.05]}
    result = netspec.search(
        netspec.loads(text), over=over, data=(x, 5 * x.mean(axis=1)), trials=4, out=tmp_path
    )
    assert (result.metric, result.best.settings) == ("val_loss", {"n": 1, "lr": 0.05})
    assert ["out of memory" in each.failure for each in result.tried] == [False, False, True, True]


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["Round 1", "  2/40"])
def test_a_killed_search_goes_on(tmp_path, moment):
    spec, data = prepare(tmp_path)
    command = [*NETSPEC, "search", spec, "--data", data, "--trials", 2, "--epochs", 40]
    command += ["--over", "lr=0.01,0.03", "--out", tmp_path / "out", "--format", "json"]
    with start(*command) as first:
        assert any(line.startswith(moment) for line in first.stderr)
        first.send_signal(signal.SIGKILL)
    stdout, stderr = finish(start(*command))
    trials = trials_in(f"sqlite:///{tmp_path}/out/search.db")
    assert [stage for stage, _, state in trials if state == "COMPLETE"] == [0, 0, FINAL]
    assert Run(json.loads(stdout)["best"]["run"]).metrics.epochs == 40
    assert ("resumed after" in stderr) == (moment != "Round 1")


@pytest.fixture
def postgresql():
    """The URL of a new server, which listens only on a socket in a folder of its own."""
    if not (initdb := shutil.which("initdb")):
        pytest.skip("PostgreSQL's initdb is not on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)
        run = partial(subprocess.run, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        control = [Path(initdb).with_name("pg_ctl"), "-D", "data", "-l", "log", "-w"]
        run([initdb, "-D", "data", "-U", "netspec", "-A", "trust", "--no-sync"])
        run([*control, "-o", f"-k {folder} -c listen_addresses=", "start"])
        try:
            yield f"postgresql+psycopg://netspec@/postgres?host={folder}"
        finally:
            run([*control, "-m", "immediate", "stop"])


@pytest.mark.slow
def test_processes_share_a_search_on_postgresql_and_outlive_one_that_dies(postgresql, tmp_path):
    spec, data = prepare(tmp_path)
    command = [*NETSPEC, "search", spec, "--data", data, "--trials", 8, "--epochs", 40]
    command += ["--over", "width=range(3, 9)", "--over", "lr=0.01,0.03"]
    command += ["--time", "1h", "--storage", postgresql, "--format", "json"]
    doomed, *others = (start(*command, "--out", tmp_path / name) for name in "abc")
    with doomed:
        assert any(line.startswith("Round 1") for line in doomed.stderr)
        doomed.send_signal(signal.SIGKILL)
    (one, said), (other, also_said) = map(finish, others)
    trials = [
        (stage, settings) for stage, settings, end in trials_in(postgresql) if end == "COMPLETE"
    ]
    assert [stage for stage, _ in trials] == [PILOT] + [0] * 8 + [1] * 2 + [FINAL]
    assert len({str(each) for each in trials}) == len(trials)
    assert "Round 1" in said
    assert "Round 1" in also_said
    best = json.loads(one)["best"]
    assert best == json.loads(other)["best"]
    assert [str(each) for each in tmp_path.glob("*/best")] == [best["run"]]
    assert Run(best["run"]).finished
