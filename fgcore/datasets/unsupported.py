"""Refusing directory trees that would be misread as one file for each sample in class directories."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from fgcore.datasets.directories import parse_subdirectories
from fgcore.datasets.known import SHAPENET_SYNSETS
from fgcore.datasets.listing import Listing, get_stem
from fgcore.errors import InputError

_ADVICE = (
    "Expected one file for each sample, as in CLASS/NAME.ply or NAME.ply. "
    "If the directories are classes after all, add an fgdataset.json that contains {}"
)
_GEOMETRY = (
    r"models?|mesh(es)?|textured|points?|pts|point_?clouds?|clouds?|pcd?s?|coords?|xyz|scans?|velodyne"
)
_ATTRIBUTE = r"colou?rs?|rgb|normals?|labels?|segs?|segments?|segmentation|instances?|sdf|occupancy|calib"
# Names that say what kind of data a file or directory holds, not which sample or class.
_ASSET_NAME = re.compile(rf"({_GEOMETRY}|{_ATTRIBUTE})([-_](normalized|simple|raw|clean|aligned))?")
_ASSET_DIRECTORY = re.compile(rf"(points?_)?({_GEOMETRY}|{_ATTRIBUTE})(_\d)?")
_HASH_NAME = re.compile(r"[0-9a-f-]{20,}")
_MIN_SINGLE_FILE_DIRECTORIES = 20  # fewer may be a data set with one example of each class


def check_published_layout(root: Path, listing: Listing) -> None:
    """Raise InputError for a public data set whose layout is known but not supported."""
    for subdirectory in listing:
        directory_names = (root.name, *subdirectory)
        if directory_names[-1] in ("point_sample", "objs"):
            shape_directory = root.joinpath(*subdirectory).parent
            if any((shape_directory / name).is_file() for name in ("meta.json", "result.json")):
                raise InputError(
                    f"{root}: PartNet's layout is not supported, because its labels are part instances in a "
                    "hierarchy. Export one level as CATEGORY/ID.pts, with the labels in CATEGORY/ID.seg"
                )
        if directory_names[-1] == "Annotations" and any(name.startswith("Area_") for name in directory_names):
            raise InputError(f"{root}: the raw S3DIS layout is not supported; convert it to Pointcept's")


def check_file_per_sample(root: Path, listing: Listing) -> None:
    """Raise InputError if directories stand for samples or attributes, and not for classes."""
    files_by_class: dict[str, list[str]] = defaultdict(list)
    for subdirectory, (class_name, _) in parse_subdirectories(listing).items():
        if class_name:
            files_by_class[class_name] += listing[subdirectory]
    cause = _describe_attribute_files(listing, files_by_class) or _describe_sample_ids(files_by_class)
    if cause:
        raise InputError(f"{root}: unsupported layout: {cause}. {_ADVICE}")


def check_list_directories(root: Path, listing: Listing, shape_listing: Listing) -> None:
    """Raise InputError if one directory holds all shapes, and list files in another give their classes."""
    directories, shape_directories = (
        {class_name for class_name, _ in parse_subdirectories(files).values()}
        for files in (listing, shape_listing)
    )
    list_directories = directories - shape_directories - {""}
    if list_directories and len(shape_directories) == 1 and (name := shape_directories.pop()):
        raise InputError(
            f"{root}: unsupported layout: classes or splits are listed in {min(list_directories)}. "
            f"Open {name} itself for its shapes without them. {_ADVICE}"
        )


def _describe_attribute_files(listing: Listing, files_by_class: dict[str, list[str]]) -> str | None:
    asset_directories = [name for name in files_by_class if _ASSET_DIRECTORY.fullmatch(name.lower())]
    if len(asset_directories) > 1 and 2 * len(asset_directories) > len(files_by_class):
        return f"the directories {' and '.join(asset_directories[:2])} hold kinds of data, not classes"
    asset_names = Counter(assets for names in listing.values() if len(assets := _find_assets(names)) > 1)
    if 2 * asset_names.total() > len(listing):
        [(names, _)] = asset_names.most_common(1)
        return f"{' and '.join(names[:2])} are data of one sample, not separate samples"
    return None


def _describe_sample_ids(files_by_class: dict[str, list[str]]) -> str | None:
    class_count = len(files_by_class)
    if class_count < 2 or files_by_class.keys() <= SHAPENET_SYNSETS.keys():
        return None
    are_numbered = all(any(map(str.isdigit, name)) for name in files_by_class)
    are_hashes = all(_HASH_NAME.fullmatch(name.lower()) for name in files_by_class)
    have_one_file = all(
        len(set(map(get_stem, names))) == 1 and len(set(names)) == len(names)
        for names in files_by_class.values()
    )
    have_assets = all(map(_find_assets, files_by_class.values()))
    # Such as `scene01/scene01_mesh.ply` and `scene01/scene01_labels.ply`.
    are_file_prefixes = all(
        all(re.fullmatch(rf"{re.escape(name)}(\D.*)", file) for file in files)
        and not any(get_stem(file).removeprefix(name)[-1:].isdigit() for file in files[:1])
        for name, files in files_by_class.items()
    )
    if (
        are_hashes
        or (are_numbered and (have_one_file or have_assets or are_file_prefixes))
        or (have_assets and have_one_file and class_count >= _MIN_SINGLE_FILE_DIRECTORIES)
    ):
        return f"directories such as {next(iter(files_by_class))} are named by sample id, not by class"
    return None


def _find_assets(names: list[str]) -> tuple[str, ...]:
    """Names such as `points.npz`, one for each stem, if they are at least half of the stems."""
    if len(set(names)) < len(names):  # one class with `model.obj` in a directory for each sample
        return ()
    by_stem = {get_stem(name).lower(): name for name in names}
    assets = tuple(name for stem, name in by_stem.items() if _ASSET_NAME.fullmatch(stem))
    return assets if 2 * len(assets) >= len(by_stem) else ()
