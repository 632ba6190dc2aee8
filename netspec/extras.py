"""The packages that only some commands need, and how to come by them."""

from importlib.util import find_spec

from netspec.diagnostics import NetspecError, listed


def require(
    extra: str, work: str, *packages: str, error: type[NetspecError] = NetspecError
) -> None:
    """Refuses the `work` unless these packages of the extra can be imported."""
    if missing := [name for name in packages if not find_spec(name)]:
        raise error(f"{work} needs {listed(missing, 'and')}", help=install_advice(extra))


def install_advice(extra: str) -> str:
    """Names the packages: `.[EXTRA]` needs a clone, and PyPI's `netspec` is another project."""
    from importlib.metadata import requires

    declared = [line.partition(";") for line in requires("netspec") or ()]
    # Double quotes keep `>` and `[` from the shell on Windows too.
    packages = [f'"{package}"' for package, _, marker in declared if f"'{extra}'" in marker]
    return f"install the extra `{extra}`: pip install {' '.join(packages)}"
