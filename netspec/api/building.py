"""Generating Keras code."""

from netspec.api.specs import Spec, analyze
from netspec.codegen import generate


def build(spec: Spec, /, **settings: object) -> str:
    """The source of a Python module that needs only Keras 3, with a `build_model()` for the net.

    It takes what `load` takes. Raises SpecError, also if an expectation fails.
    """
    analysis = analyze(spec, **settings)
    analysis.require_passed()
    return generate(analysis.graph)
