"""Each feature's time in Python and as a whole `fgcore` process: python -m benchmarks.commands PATH

PATH is a data set directory or a shape file. The cache starts empty for each timing.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import fgcore
from benchmarks.harness import Work, format_duration, format_table_line, measure_duration
from benchmarks.processes import run_python
from fgcore.analysis.cache import DiskCache
from fgcore.analysis.duplicates import find_duplicates
from fgcore.analysis.evaluation import choose_samples, evaluate
from fgcore.analysis.robustness import measure_robustness
from fgcore.analysis.sweep import list_variants, sweep
from fgcore.export import write_labelled
from fgcore.scan import find_room, split_objects

type Feature = tuple[str, Work, list[str]]  # its name, its Python call, and its command if it has one


def list_shape_features(path: Path, output: Path) -> Iterator[Feature]:
    classifier, segmenter = fgcore.load_model("modelnet10"), fgcore.load_model("shapenetpart")

    def export_parts() -> None:
        shape = fgcore.load(path)
        result = segmenter.predict(shape, category="chair")
        assert result.parts is not None
        write_labelled(output, shape, *result.parts_at(shape.points), result.parts.names, overwrite=True)

    def split_scan() -> None:
        shape = fgcore.load(path)
        room = find_room(shape)
        split_objects(shape if room is None else shape.subset(room.contents(shape)))

    yield "predict", lambda: classifier.predict(fgcore.load(path)), ["predict"]
    yield "export parts", export_parts, ["segment", "--category", "chair", "--overwrite", "-o", str(output)]
    yield "split into objects", split_scan, []


def list_dataset_features(path: Path, cache: DiskCache) -> Iterator[Feature]:
    model, dataset = fgcore.load_model("modelnet10"), fgcore.open_dataset(path)
    samples = choose_samples(dataset, None)
    variants = list_variants(model.info, fgcore.Settings(up=dataset.up))
    yield "evaluate", partial(evaluate, model, dataset, cache=cache), ["evaluate"]
    yield "sweep", partial(sweep, model, dataset, samples, variants, cache), ["sweep"]
    yield "robustness", partial(measure_robustness, model, dataset, cache=cache), ["robustness"]
    yield "duplicates", partial(find_duplicates, dataset, cache), []


def measure_features(path: Path, directory: Path) -> None:
    print("| feature | Python | command line |\n|---|---|---|")
    os.environ["FGVIEWER_CACHE_DIR"] = str(directory)
    with closing(DiskCache()) as cache:
        features = (
            list_dataset_features(path, cache)
            if path.is_dir()
            else list_shape_features(path, directory / "a.ply")
        )
        for name, work, command in features:
            cells = [name]
            run_command = partial(run_python, "-m", "fgcore", *command, str(path))
            for interface in (work, run_command) if command else (work,):
                cache.close()
                cache.path.unlink(missing_ok=True)
                cells.append(format_duration(measure_duration(interface)))
            print(format_table_line([*cells, ""][:3]), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        measure_features(Path(sys.argv[1]), Path(temporary_directory))
