"""Downloading the public data sets: resumable, verified by checksum, and unpacked atomically."""

import hashlib
import shutil
import stat
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import requests

from fgcore.datasets import open_dataset
from fgcore.datasets.known import MODELNET_TERMS, SHAPENET_TERMS
from fgcore.datasets.listing import is_ignored_file
from fgcore.errors import InputError
from fgcore.system.user_directories import get_data_directory

# Called with the step name, completed bytes and total bytes. It cancels by raising.
type ProgressCallback = Callable[[str, int, int], None]

CHUNK_BYTES = 256 * 1024
TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Archive:
    title: str  # also the name of the unpacked directory
    url: str
    size: int
    checksum: str  # algorithm:digest
    terms: str


ARCHIVES = {
    "modelnet10": Archive(
        "ModelNet10",
        "https://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip",
        473_402_300,
        "sha256:9d8679435fc07d1d26f13009878db164a7aa8ea5e7ea3c8880e42794b7307d51",
        MODELNET_TERMS,
    ),
    "modelnet40": Archive(
        "ModelNet40",
        "https://modelnet.cs.princeton.edu/ModelNet40.zip",
        2_039_180_837,
        "md5:79bcee68fdf02f581938ba15f4cdca51",
        MODELNET_TERMS,
    ),
    "shapenetpart": Archive(
        "ShapeNetPart",
        "https://huggingface.co/datasets/wangps/shapenet_segmentation/resolve/main/"
        "shapenetcore_partanno_segmentation_benchmark_v0_normal.zip",
        706_988_960,
        "sha256:0e26411700bae2da38ee8ecc719ba4db2e6e0133486e258665952ad5dfced0fe",
        SHAPENET_TERMS,
    ),
}


def get_default_directory() -> Path:
    return get_data_directory() / "datasets"


def download(
    archive: Archive,
    output_directory: Path,
    on_progress: ProgressCallback = lambda step, done_bytes, total_bytes: None,
) -> Path:
    """Download the data set into `output_directory` and return its path. An interrupted call resumes."""
    target = output_directory / archive.title
    if target.exists():
        try:
            open_dataset(target)
        except InputError as error:
            raise InputError(f"{error}. Move it, or download to another directory") from None
        return target
    output_directory.mkdir(parents=True, exist_ok=True)
    zip_path = output_directory / f"{archive.title}.zip.partial"
    _fetch_archive(archive, zip_path, on_progress)
    _verify_checksum(archive, zip_path, on_progress)
    _unpack_archive(zip_path, target, on_progress)
    zip_path.unlink()
    return target


def _fetch_archive(archive: Archive, zip_path: Path, on_progress: ProgressCallback) -> None:
    done_bytes = zip_path.stat().st_size if zip_path.exists() else 0
    if done_bytes >= archive.size:
        return
    _check_free_space(zip_path.parent, archive.size - done_bytes)
    on_progress("Downloading", done_bytes, archive.size)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={done_bytes}-"} if done_bytes else {})
    try:
        with requests.get(archive.url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            if response.status_code == requests.codes.range_not_satisfiable:
                return  # complete, but shorter than `archive.size`: the checksum decides
            if not response.ok:
                raise InputError(
                    f"{archive.url}: the server answered {response.status_code} {response.reason}"
                )
            if response.status_code != requests.codes.partial_content:
                done_bytes = 0
            with zip_path.open("ab" if done_bytes else "wb") as file:
                for chunk in response.iter_content(CHUNK_BYTES):
                    done_bytes += file.write(chunk)
                    if done_bytes > archive.size:
                        return  # longer than `archive.size`, so the checksum will fail; do not fill the disk
                    on_progress("Downloading", done_bytes, archive.size)
    except (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError) as error:
        cause = (
            "the connection was lost; download again to resume" if done_bytes else "cannot reach the server"
        )
        raise InputError(f"{archive.url}: {cause} ({type(error).__name__})") from error
    except requests.RequestException as error:
        raise InputError(f"{archive.url}: {error}") from error


def _verify_checksum(archive: Archive, zip_path: Path, on_progress: ProgressCallback) -> None:
    algorithm, _, expected = archive.checksum.partition(":")
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with zip_path.open("rb") as file:
        while chunk := file.read(16 * CHUNK_BYTES):
            digest.update(chunk)
            on_progress("Checking", min(file.tell(), archive.size), archive.size)
    if digest.hexdigest() != expected:
        zip_path.unlink()
        raise InputError(
            f"{archive.url}: the download is damaged or is not {archive.title}, and was deleted: "
            f"its {algorithm} checksum is {digest.hexdigest()}, not {expected}"
        )


def _unpack_archive(zip_path: Path, target: Path, on_progress: ProgressCallback) -> None:
    temporary_directory = target.with_name(f".{target.name}.partial")
    shutil.rmtree(temporary_directory, ignore_errors=True)  # left by a killed process
    try:
        with zipfile.ZipFile(zip_path) as archive:
            members = _list_safe_members(archive)
            done_bytes, total_bytes = 0, sum(member.file_size for member in members)
            _check_free_space(target.parent, total_bytes)
            unpacked = temporary_directory / target.name
            for member in members:
                archive.extract(member, unpacked)
                done_bytes += member.file_size
                on_progress("Unpacking", done_bytes, total_bytes)
            open_dataset(unpacked).root.rename(
                target
            )  # the root leaves out the archive's top-level directory
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{zip_path}: cannot be unpacked: {error}") from None
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


def _list_safe_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = []
    for member in archive.infolist():
        path = PureWindowsPath(member.filename)  # parses both separators, and drive letters
        if path.anchor or ".." in path.parts or stat.S_ISLNK(member.external_attr >> 16):
            raise InputError(
                f"{archive.filename}: {member.filename!r} is a link or lies outside the output directory"
            )
        if not member.is_dir() and not any(map(is_ignored_file, path.parts)):
            members.append(member)
    return members


def _check_free_space(directory: Path, size: int) -> None:
    if (free := shutil.disk_usage(directory).free) < size:
        raise InputError(f"{directory}: needs {size / 1e9:.1f} GB of free space and has {free / 1e9:.1f} GB")
