"""The result of an export, as text and as JSON."""

import json
from os import fspath

from netspec.diagnostics import counted
from netspec.inference.export.measuring import Export
from netspec.views.scores import headline, sidelines

_FIGURES = ("accuracy", "balanced_accuracy", "mean_iou", "mean_f1", "mae", "r2")


def export_text(result: Export) -> str:
    lines = [f"Wrote {result.path}: {result.bytes:,} bytes, {result.dtype}"]
    if result.calibration_examples:
        lines[0] += f", calibrated on {counted(result.calibration_examples, 'training example')}"
    examples = "test examples" if result.test_examples else "made-up examples"
    lines += [
        f"Checked in {result.runtime} on {examples}: it differs from Keras by at most"
        f" {result.max_difference:.2g}",
        f"Latency: {result.latency_ms:.3g} ms for one example on this CPU",
    ]
    if result.score and result.source_score:
        own, of_source = (
            [f"Test {headline(each)}", *sidelines(each)]
            for each in (result.score, result.source_score)
        )
        beside = ["In Keras:", *(f"  {line}" for line in of_source)]
        lines += own + (["The Keras model scores the same"] if own == of_source else beside)
    place = "the file's metadata" if result.description == result.path else result.description
    return "\n".join([*lines, f"Preprocessing and class names: in {place}"])


def export_json(result: Export) -> str:
    fields = result._asdict()
    for prefix in ("", "source_"):
        score = fields.pop(f"{prefix}score")
        fields |= {prefix + name: score and getattr(score, name) for name in _FIGURES}
    return json.dumps(fields, default=fspath, ensure_ascii=False)
