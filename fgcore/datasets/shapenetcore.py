"""ShapeNetCore: a directory for each synset, and in it a directory for each model."""

import csv
from collections import Counter
from dataclasses import replace
from pathlib import Path

from fgcore.datasets.dataset import SPLITS, Dataset, Sample
from fgcore.datasets.description import Description
from fgcore.datasets.known import SHAPENET_SYNSETS, SHAPENETCORE_TERMS
from fgcore.datasets.listing import Listing, read_lines
from fgcore.datasets.up_axis import measure_up_direction

_MODEL_FILES = ("model_normalized.obj", "model.obj")  # versions 2 and 1
_SPLIT_FILE = "all.csv"


def open_shapenetcore(root: Path, listing: Listing, description: Description) -> Dataset | None:
    """Open `<synset>/<id>/[models/]<model file>`, if that is the layout. `root` may be one synset."""
    paths: dict[tuple[str, str], Path] = {}
    for subdirectory, names in listing.items():
        components = (root.name, *(name for name in subdirectory if name != "models"))
        model_name = next((name for name in _MODEL_FILES if name in names), None)
        if model_name and len(components) > 1 and components[-2] in SHAPENET_SYNSETS:
            paths.setdefault((components[-2], components[-1]), root.joinpath(*subdirectory, model_name))
    if not paths:
        return None
    splits = _read_splits(root / _SPLIT_FILE)
    id_counts = Counter(model_id for _, model_id in paths)  # a model may belong to several synsets
    samples = []
    for (synset, model_id), path in paths.items():
        truth = SHAPENET_SYNSETS[synset]
        name = model_id if id_counts[model_id] == 1 else f"{truth}/{model_id}"
        samples.append(Sample(name, path, truth, splits.get(model_id, "")))
    dataset = Dataset(root, tuple(samples), "shapenetcore", terms=description.terms or SHAPENETCORE_TERMS)
    up = measure_up_direction(dataset, default="y") if description.up == "auto" else description.up
    return replace(dataset, up=up)


def _read_splits(path: Path) -> dict[str, str]:
    """Split by model id. An id that is listed twice takes the later of `SPLITS`."""
    rows = list(csv.DictReader(read_lines(path))) if path.is_file() else []
    return {row.get("modelId", ""): split for split in SPLITS for row in rows if row.get("split") == split}
