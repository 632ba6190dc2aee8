import json
import os
import shutil

import pytest
from PIL import Image
from selenium import webdriver

import netspec
from tests.support import spec_of

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"needs {names[0]} on the PATH")


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium", "chromium-browser", "google-chrome")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def start_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox", "firefox-esr")
    options.add_argument("-headless")
    options.enable_bidi = True  # for a viewport that is narrower than any window
    # The system's theme is one of the browser's own settings.
    service = webdriver.FirefoxService(
        program("geckodriver"), service_args=["--allow-system-access"]
    )
    return webdriver.Firefox(options, service)


@pytest.fixture(scope="package")
def chromium():
    with start_chromium() as started:
        yield started


@pytest.fixture(scope="package")
def firefox():
    with start_firefox() as started:
        yield started


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def browser(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for name in ("lenet5", "resnet", "googlenet"):
        netspec.report(name, folder / f"{name}.html")
    return folder


@pytest.fixture(scope="package")
def run(folder):
    """Dark and bright images, and in the test part one bright image that is filed as dark."""
    for part, count in (("train", 20), ("test", 5)):
        for name, grey in (("dark & 'dull'", 0), ("light", 230)):
            (images := folder / "data" / part / name).mkdir(parents=True)
            for number in range(count):
                Image.new("L", (4, 4), grey + number).save(images / f"{number}.png")
    Image.new("L", (4, 4), 255).save(folder / "data/test/dark & 'dull'/odd.png")
    (folder / "shade.net").write_text(spec_of("input(4x4x1); flatten; dense(2, act=softmax)"))
    options = {"data": folder / "data", "epochs": 6, "batch": 4, "lr": 0.1, "out": folder / "run"}
    return netspec.train(folder / "shade.net", **options).folder


@pytest.fixture(scope="package")
def report_of_matrix(run, folder):
    """Writes the report of that run as if it had given another confusion matrix."""

    def write(names, matrix):
        copy = shutil.copytree(run, folder / "copy", dirs_exist_ok=True)
        evaluation = json.loads((run / "evaluation.json").read_text())
        evaluation["outputs"][0] |= {"class_names": names, "confusion": matrix}
        (copy / "evaluation.json").write_text(json.dumps(evaluation))
        netspec.report(copy, path := folder / f"{len(names)}-classes.html")
        return path

    return write
