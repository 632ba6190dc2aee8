"""A score in words, for the terminal and for the report."""

from netspec.tasks.scores import Score


def headline(score: Score) -> str:
    """The figure that is hardest to flatter. It follows the word `Test`."""
    if score.accuracy is None:
        return f"error: mean absolute {amount(score.mae)}, root mean square {amount(score.rmse)}"
    if score.by_position:
        return f"mean IoU: {percent(score.mean_iou)}"
    if score.counts:
        return f"mean F1: {percent(score.mean_f1)}"
    total = sum(map(sum, score.confusion))
    counts = f" ({round(score.accuracy * total):,} of {total:,})" if total else ""
    return f"accuracy: {score.accuracy:.2%}{counts}"


def sidelines(score: Score) -> list[str]:
    """What the headline must be read beside."""
    if score.targets:
        guessing = f"a mean absolute error of {amount(score.baseline_mae)}, and an R² of 0"
        return [f"R²: {r2_text(score.r2)}; always guessing the mean would have {guessing}"]
    if score.accuracy is None or not score.classes:
        return []
    figures = []
    if score.by_position or score.counts:
        figures.append(
            f"accuracy by {'position' if score.by_position else 'label'}: {score.accuracy:.2%}"
        )
    if score.is_uneven and score.confusion:
        figures.append(f"balanced accuracy: {percent(score.balanced_accuracy)}")
    if figures:
        guess = "the commonest class" if score.confusion else "each label's commoner answer"
        figures.append(f"always guessing {guess} would score {percent(score.baseline_accuracy)}")
    line = "; ".join(figures)
    return [line[0].upper() + line[1:]] if line else []


def class_rows(score: Score) -> list[list[str]]:
    """A header, and then each class."""
    last = ["Dice", "IoU"] if score.by_position else ["F1"]
    rows = [
        [
            each.name,
            f"{each.examples:,}",
            *(percent(share, 1) for share in each[2:][: 2 + len(last)]),
        ]
        for each in score.classes
    ]
    return [["Class", "Count", "Precision", "Recall", *last], *rows]


def percent(share: float | None, digits: int = 2) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


def amount(number: float | None) -> str:
    """An error or a loss: `0.2527`, `21,834`."""
    if number is None:
        return "–"
    return f"{number:,.0f}" if 1e3 <= abs(number) < 1e12 else f"{number:.4g}"


def r2_text(r2: float | None) -> str:
    return "–" if r2 is None else f"{r2:.4f}"
