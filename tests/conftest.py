import os
import signal
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from netspec.cli import main

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# A shell's background job ignores Ctrl-C, and so would the tests that press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Finished(NamedTuple):
    status: int
    stdout: str
    stderr: str


@pytest.fixture
def cli(capsys):
    """Runs a netspec command in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Finished(stopped.value.code or 0, *capsys.readouterr())

    return run
