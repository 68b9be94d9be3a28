"""What `pip install .` puts on a user's machine."""

import configparser
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = Path(__file__).parents[1]
PACKAGES = {"fgcore": "fgcore", "fgviewer": "app/fgviewer", "fgassets": "assets"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, since building leaves files in the source tree."""
    copy = tmp_path_factory.mktemp("source")
    for directory in (*PACKAGES.values(), "benchmarks", "tools"):
        shutil.copytree(PROJECT / directory, copy / directory, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(PROJECT / name, copy)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=copy, check=True)
    with zipfile.ZipFile(next((copy / "dist").glob("*.whl"))) as built:
        yield built


def test_the_wheel_holds_every_file_of_the_three_packages_and_nothing_else(wheel):
    expected = {
        f"{package}/{path.relative_to(PROJECT / directory).as_posix()}"
        for package, directory in PACKAGES.items()
        for path in (PROJECT / directory).rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_the_wheel_installs_both_programs(wheel):
    entry_points = configparser.ConfigParser()
    entry_points.read_string(wheel.read(next(n for n in wheel.namelist() if "entry_points" in n)).decode())
    assert set(entry_points["console_scripts"]) == {"fgcore", "fgviewer"}


def test_every_requirement_has_a_tested_version_within_its_range():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    lines = (PROJECT / "constraints.txt").read_text().splitlines()
    tested = dict(line.split("==") for line in lines if not line.startswith("#"))
    for requirement in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        assert tested[canonicalize_name(requirement.name)] in requirement.specifier, requirement
