"""`fgcore segment`"""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from fgcore.cli import options
from fgcore.cli.output import Record, format_sparse_warning, protect_stdout, report_each
from fgcore.errors import InputError


def segment(
    files: options.FilesArgument,
    category: Annotated[str | None, typer.Option(help="What the shapes are. Default: predicted.")] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="OUT", help="A PLY, LAS, LAZ or CSV file, or a directory for PLYs."
        ),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace output files that exist.")] = False,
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
    """Label every point or vertex with its part."""
    import numpy as np

    from fgcore import Settings, load
    from fgcore.export import check_target, write_labelled
    from fgcore.inference.model import load_model

    settings = Settings(grid, k, points, seed, up or "auto", sampler)
    output_paths = {} if output is None else _build_output_paths([Path(file) for file in files], output)
    with protect_stdout():
        segmenter = load_model(model or "shapenetpart", device)
    if not segmenter.info.parts:
        raise InputError(f"{model}: this model classifies whole shapes; segment needs a part model")
    settings, category = segmenter.info.resolve(settings), segmenter.info.resolve_category(category)

    def segment_file(path: Path) -> Record:
        if output_paths and output_paths[path].parent.is_dir():
            check_target(output_paths[path], overwrite=overwrite)
        shape = load(path, columns)
        prediction = segmenter.predict(shape, settings, category=category)
        assert prediction.parts is not None
        names = prediction.parts.names
        labels, confidence = prediction.parts_at(shape.points)
        if output_paths:
            _create_directory(output_paths[path].parent)
            write_labelled(output_paths[path], shape, labels, confidence, names, overwrite)
        return {
            "category": prediction.parts.category,
            "parts": names,
            "counts": np.bincount(labels + 1, minlength=len(names) + 1)[1:].tolist(),
            "up": prediction.prepared.up,
            "labels": shape.scatter_to_file_rows(labels, -1).tolist() if as_json else None,
            **format_sparse_warning(shape, segmenter.info),
        }

    report_each(files, segment_file, _format_record, as_json, segmenter.notices)


def _build_output_paths(files: list[Path], output_argument: str) -> dict[Path, Path]:
    from fgcore.export import LABELED_SUFFIXES

    output = Path(output_argument)
    if output.is_dir() or output_argument.endswith(("/", os.sep)) or not output.suffix:
        output_paths = {file: output / f"{file.stem}.parts.ply" for file in files}
    elif len(files) > 1:
        raise InputError(f"{output}: several files need a directory to be written to; end its name with /")
    elif output.suffix.lower() not in LABELED_SUFFIXES:
        raise InputError(f"{output}: the name must end in one of {' '.join(LABELED_SUFFIXES)}, or in /")
    else:
        output_paths = {files[0]: output}
    name, name_count = Counter(output_paths[file].name.casefold() for file in files).most_common(1)[0]
    if name_count > 1:
        raise InputError(
            f"{output}: {name_count} of the files would be written to {name}; segment them separately"
        )
    sources = set(map(os.path.realpath, files))
    for output_path in output_paths.values():
        if os.path.realpath(output_path) in sources:
            raise InputError(
                f"{output_path}: this is a source file, which is never changed; choose another -o"
            )
    return output_paths


def _create_directory(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{directory}: the directory could not be created: {error.strerror}") from error


def _format_record(record: Record) -> str:
    if record["category"] is None:
        return f"{record['path']}: fits none of the model's categories; --category names one"
    total = max(sum(record["counts"]), 1)
    fractions = (
        f"{name} {count / total:.0%}" for name, count in zip(record["parts"], record["counts"], strict=True)
    )
    return f"{record['path']}: {record['category']} ({', '.join(fractions)})"
