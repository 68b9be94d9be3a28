"""`fgcore predict`"""

from pathlib import Path

from fgcore.cli import options
from fgcore.cli.output import Record, format_sparse_warning, protect_stdout, report_each
from fgcore.errors import InputError
from fgcore.settings import Settings

_LISTED_CLASSES = 3


def predict(
    files: options.FilesArgument,
    model: options.ModelOption = None,
    grid: options.GridOption = None,
    k: options.KOption = None,
    points: options.PointsOption = None,
    seed: options.SeedOption = 0,
    up: options.UpOption = None,
    sampler: options.SamplerOption = None,
    device: options.DeviceOption = "auto",
    columns: options.ColumnsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Classify each shape."""
    from fgcore.formats import load
    from fgcore.inference.model import load_model

    settings = Settings(grid, k, points, seed, up or "auto", sampler)
    with protect_stdout():
        classifier = load_model(model or "modelnet10", device)
    if not classifier.info.predicts_category:
        raise InputError(f"{model}: this part network does not predict a class; use fgcore segment")
    settings = classifier.info.resolve(settings)

    def predict_file(path: Path) -> Record:
        shape = load(path, columns)
        prediction = classifier.predict(shape, settings)
        prepared = prediction.prepared
        return {
            "label": prediction.label,
            "best_label": prediction.best_label,
            "probabilities": prediction.probabilities,
            "up": prepared.up,
            "heading": prepared.heading,
            "strays": prepared.strays,
            **format_sparse_warning(shape, classifier.info),
        }

    report_each(files, predict_file, _format_record, as_json, classifier.notices)


def _format_record(record: Record) -> str:
    ranking = sorted(record["probabilities"].items(), key=lambda item: -item[1])[:_LISTED_CLASSES]
    details = ", ".join(f"{name} {probability:.1%}" for name, probability in ranking)
    details += f"; {record['up'].upper()} up"
    if record["label"] is None:
        return f"{record['path']}: unknown, unlike all of the model's classes (nearest: {details})"
    return f"{record['path']}: {record['label']} ({details})"
