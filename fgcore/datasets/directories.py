"""One file for each sample: in class directories, with split directories in either order, or without both."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from fgcore.datasets.dataset import Dataset, Sample
from fgcore.datasets.described import DescribedDataset
from fgcore.datasets.description import Description
from fgcore.datasets.known import MODELNET_KINDS, SHAPENET_SYNSETS
from fgcore.datasets.labels import find_sidecar, load_with_sidecar, read_part_names
from fgcore.datasets.listing import TEXT_SUFFIXES, Listing, Subdirectory, get_stem
from fgcore.datasets.modelnet import identify_modelnet
from fgcore.names import normalize_name
from fgcore.shape import Shape

SPLIT_ALIASES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PROBED_FILE_COUNT = 3


class DirectoryDataset(DescribedDataset):
    def get_label_path(self, sample: Sample) -> Path | None:
        return find_sidecar(sample.path)

    def _load_stored(self, sample: Sample) -> Shape:
        return load_with_sidecar(sample.path)

    def _read_part_names(self, samples: list[Sample]) -> dict[int, str]:
        paths = [sample.path for sample in samples]
        probed = dict.fromkeys(paths[:_PROBED_FILE_COUNT] + paths[len(paths) // 2 :][:1] + paths[-1:])
        # A constant label is an unused field, as in most LAS files.
        is_labeled = any(map(find_sidecar, paths)) or len(read_part_names(probed)) > 1
        return read_part_names(paths) if is_labeled else {}


def open_directories(root: Path, listing: Listing, description: Description | None) -> Dataset:
    """Open `listing` with each file as a sample, and its first directory that is not a split as its class."""
    samples, skipped = build_samples(root, listing)
    if description is None and any(sample.truth in SHAPENET_SYNSETS for sample in samples):
        samples = [
            replace(sample, truth=SHAPENET_SYNSETS.get(sample.truth, sample.truth)) for sample in samples
        ]
    if (
        description is None
        and frozenset(normalize_name(sample.truth) for sample in samples) in MODELNET_KINDS
    ):
        spellings = {truth: normalize_name(truth) for truth in {sample.truth for sample in samples}}
        if any(truth != spelling for truth, spelling in spellings.items()):
            samples = [replace(sample, truth=spellings[sample.truth]) for sample in samples]
        return identify_modelnet(Dataset(root, tuple(samples), skipped=skipped), spellings.values())
    description = description or Description()
    if samples and not samples[0].truth:
        has_labels = any(find_sidecar(sample.path) for sample in samples[:_PROBED_FILE_COUNT])
        if category := get_sole_category(root, description, has_labels):
            samples = [replace(sample, truth=category) for sample in samples]
    return DirectoryDataset(
        root, tuple(samples), "folder", description.up, description.terms, skipped, description
    )


def parse_subdirectories(subdirectories: Collection[Subdirectory]) -> dict[Subdirectory, tuple[str, str]]:
    """Return the class name and split that each subdirectory stands for; either may be empty."""
    splits = dict(SPLIT_ALIASES)
    names = {name for subdirectory in subdirectories for name in subdirectory}
    if any(normalize_name(name) in ("invalid", "not_valid") for name in names if "valid" in name.lower()):
        del splits["valid"]  # a class, as in quality control
    return {
        subdirectory: (
            next((name for name in subdirectory if name.lower() not in splits), ""),
            next((splits[name.lower()] for name in subdirectory if name.lower() in splits), ""),
        )
        for subdirectory in subdirectories
    }


def find_wrapper_directory(listing: Listing) -> str | None:
    """Return the only top-level directory if the class directories are inside it, as after unzipping."""
    top_names = {subdirectory[0] for subdirectory in listing if subdirectory}
    if len(top_names) != 1 or (name := top_names.pop()).lower() in SPLIT_ALIASES:
        return None
    if _find_classless_files(listing):
        return None
    inner_listing = strip_top_directory(listing)
    classes = {class_name for class_name, _ in parse_subdirectories(inner_listing).values()} - {""}
    return name if len(classes) > 1 or find_wrapper_directory(inner_listing) else None


def strip_top_directory(listing: Listing) -> Listing:
    return {subdirectory[1:]: names for subdirectory, names in listing.items() if subdirectory}


def build_samples(root: Path, listing: Listing) -> tuple[list[Sample], tuple[Path, ...]]:
    """Return the samples, and the files that are skipped because they lie outside the class directories."""
    spellings: dict[str, str] = {}
    parsed = parse_subdirectories(listing)
    for class_name, _ in parsed.values():
        if class_name:
            spellings.setdefault(normalize_name(class_name), class_name)
    classless_files = _find_classless_files(listing)
    # A single subdirectory beside classless shapes holds exports or old versions; it is not a class.
    has_classes = len(spellings) > (1 if classless_files else 0)
    if has_classes:
        listing = {subdirectory: names for subdirectory, names in listing.items() if parsed[subdirectory][0]}
    stem_counts = Counter(get_stem(name) for names in listing.values() for name in names)
    samples = []
    for subdirectory, names in listing.items():
        directory = root.joinpath(*subdirectory)
        class_name, split = parsed[subdirectory]
        truth = spellings[normalize_name(class_name)] if has_classes else ""
        for name in names:
            stem = get_stem(name)
            sample_name = stem if stem_counts[stem] == 1 else "/".join((*subdirectory, name))
            samples.append(Sample(sample_name, directory / name, truth, split))
    return samples, tuple(root.joinpath(*components) for components in classless_files if has_classes)


def get_sole_category(root: Path, description: Description, has_labels: bool) -> str:
    """Return the category of a data set without classes, or "" if it has no part labels."""
    if len(description.parts) == 1:
        return next(iter(description.parts))
    directory = root.parent if root.name.lower() in SPLIT_ALIASES else root
    return directory.name if has_labels else ""


def _find_classless_files(listing: Listing) -> list[tuple[str, ...]]:
    """Path components of the files outside all class directories. A minority of text tables is metadata."""
    parsed = parse_subdirectories(listing)
    files = [(*key, name) for key, names in listing.items() if not parsed[key][0] for name in names]
    if 2 * len(files) > sum(map(len, listing.values())):
        return files
    return [components for components in files if not components[-1].lower().endswith(TEXT_SUFFIXES)]
