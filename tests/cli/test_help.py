from importlib import import_module

import pytest

from netspec.cli import COMMANDS


def test_the_list_of_commands_gives_each_summary_whole(cli):
    shown = " ".join(cli("--help").stdout.split())
    for name in COMMANDS:
        summary = import_module(f"netspec.cli.{name}_command").command.__doc__.splitlines()[0]
        assert f" {name} {summary}" in shown


@pytest.mark.parametrize("name", COMMANDS)
def test_a_usage_line_says_once_that_an_argument_repeats_or_may_be_left_out(cli, name):
    usage = cli(name, "--help").stdout.splitlines()[0]
    assert usage.startswith(f"Usage: netspec {name} ")
    assert usage.count("...") <= 1
    assert "[[" not in usage
