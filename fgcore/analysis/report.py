"""An evaluation as one self-contained HTML file."""

import base64
import io
from collections.abc import Callable, Mapping
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import jinja2
from PIL import Image

from fgcore import metrics
from fgcore.analysis import text_summary
from fgcore.analysis.content import read_each
from fgcore.analysis.results import Evaluation, Failure, SampleResult, get_error_sort_key
from fgcore.analysis.thumbnails import render_thumbnail
from fgcore.datasets import Dataset
from fgcore.datasets.verdicts import Verdict
from fgcore.system.atomic_write import atomic_path

MAX_THUMBNAILS = 120  # errors shown with a thumbnail; the CSV has every sample
MAX_PAIRS = 10


def write_report(
    path: Path,
    dataset: Dataset,
    evaluation: Evaluation,
    verdicts: Mapping[str, Verdict],
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    corrected: Evaluation | None = None,
) -> None:
    """`corrected`, a result of `rescore_evaluation`, adds its metrics beside the uncorrected ones."""
    mistakes = [
        o for o in sorted(evaluation.outcomes, key=get_error_sort_key) if o.wrong or o.iou is not None
    ]
    cards: list[tuple[SampleResult, str | None]] = []
    outcome_by_sample = {outcome.sample: outcome for outcome in mistakes[:MAX_THUMBNAILS]}
    with closing(
        read_each(outcome_by_sample, lambda sample: _encode_thumbnail(dataset, outcome_by_sample[sample]))
    ) as thumbnails:
        for outcome, thumbnail in zip(outcome_by_sample.values(), thumbnails, strict=True):
            on_progress(len(cards), len(outcome_by_sample))
            cards.append((outcome, None if isinstance(thumbnail, Failure) else thumbnail))
    confusion = evaluation.confusion
    template = (files("fgassets") / "report.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=dataset.root.resolve().name,
        terms=dataset.terms,
        evaluation=evaluation,
        settings=text_summary.format_evaluation_settings(evaluation),
        summary_metrics=text_summary.format_summary_metrics(evaluation),
        corrected_metrics=text_summary.format_corrected_metrics(corrected) if corrected else {},
        correction_count=text_summary.count_corrections(evaluation, corrected) if corrected else 0,
        warnings=text_summary.collect_warnings(evaluation),
        fractions=metrics.divide_or_zero(confusion, confusion.sum(axis=1, keepdims=True)),
        class_metrics=metrics.compute_class_metrics(confusion),
        pairs=metrics.find_worst_pairs(confusion)[:MAX_PAIRS],
        cards=cards,
        mistake_count=len(mistakes),
        verdicts=verdicts,
    )
    with atomic_path(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8", errors="backslashreplace")


def _encode_thumbnail(dataset: Dataset, outcome: SampleResult) -> str:
    """The thumbnail as a data URL."""
    pixels = render_thumbnail(dataset.load(outcome.sample), outcome.up, 128)
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
