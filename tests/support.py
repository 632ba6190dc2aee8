"""Small helpers that tests of every part use."""

import netspec


def spec_of(body):
    """A spec whose first statement is on line 2."""
    return f"net Case {{\n{body}\n}}\n"


def net(body, /, **settings):
    return netspec.loads(spec_of(body), **settings)
