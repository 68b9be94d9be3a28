"""ShapeNetPart, as `.pts` with `.seg` files or as `.txt` files with normals and global part ids."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fgcore.datasets.dataset import SPLITS, Dataset, Sample
from fgcore.datasets.known import SHAPENET_FIRST_PART_IDS, SHAPENET_PARTS, SHAPENET_TERMS
from fgcore.datasets.labels import find_sidecar, index_labels, load_with_sidecar
from fgcore.datasets.listing import get_stem, is_shape_file, list_visible_entries, read_json, read_lines
from fgcore.datasets.up_axis import measure_up_direction
from fgcore.errors import InputError
from fgcore.names import normalize_name
from fgcore.shape import Shape

CATEGORY_FILE = "synsetoffset2category.txt"


class ShapeNetPart(Dataset):
    @cached_property
    def parts(self) -> dict[str, tuple[str, ...]]:
        return {category: SHAPENET_PARTS[category] for category in self.classes}

    def get_label_path(self, sample: Sample) -> Path | None:
        return find_sidecar(sample.path)

    def load(self, sample: Sample) -> Shape:
        shape = load_with_sidecar(sample.path)
        if shape.labels is None:
            raise InputError(f"{sample.path}: no part labels, in the file or in a .seg file of its name")
        first_id = 1 if self.get_label_path(sample) else SHAPENET_FIRST_PART_IDS[sample.truth]
        return index_labels(shape, dict(enumerate(self.parts[sample.truth], first_id)), sample.truth)


def open_shapenetpart(root: Path) -> Dataset:
    """Open the directory that holds `CATEGORY_FILE`."""
    splits = _read_splits(root / "train_test_split")
    paths: dict[tuple[str, str], Path] = {}
    for synset, category in _read_categories(root / CATEGORY_FILE).items():
        directory = root / synset / "points" if (root / synset / "points").is_dir() else root / synset
        for entry in list_visible_entries(directory) if directory.is_dir() else ():
            if is_shape_file(entry.name):
                paths.setdefault((category, get_stem(entry.name)), directory / entry.name)
    id_counts = Counter(name for _, name in paths)  # two shapes are listed both as a chair and as a table
    samples = tuple(
        Sample(name if id_counts[name] == 1 else f"{category}/{name}", path, category, splits.get(name, ""))
        for (category, name), path in paths.items()
    )
    dataset = ShapeNetPart(root, samples, "shapenetpart", terms=SHAPENET_TERMS)
    return replace(dataset, up=measure_up_direction(dataset, default="y"))


def _read_categories(path: Path) -> dict[str, str]:
    """Category by synset."""
    categories = {}
    for line in read_lines(path):
        name, *synset = line.split()
        if len(synset) != 1 or normalize_name(name) not in SHAPENET_PARTS:
            raise InputError(f"{path}: expected a ShapeNetPart category and its synset, not {line!r}")
        categories[synset[0]] = normalize_name(name)
    return categories


def _read_splits(directory: Path) -> dict[str, str]:
    """Split by shape id. An id in two lists takes the later split, so no test shape is trained on."""
    splits = {}
    for split in SPLITS:
        if (path := directory / f"shuffled_{split}_file_list.json").is_file():
            entries = read_json(path)
            if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
                raise InputError(f"{path}: expected a list of shape names")
            splits.update({entry.rpartition("/")[2]: split for entry in entries})
    return splits
