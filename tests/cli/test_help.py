from importlib import import_module

from netspec.cli import COMMANDS


def test_the_list_of_commands_gives_each_summary_whole(cli):
    shown = " ".join(cli("--help").stdout.split())
    for name in COMMANDS:
        summary = import_module(f"netspec.cli.{name}_command").command.__doc__.splitlines()[0]
        assert f" {name} {summary}" in shown
