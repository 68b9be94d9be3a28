import json
import shutil
from contextlib import closing

import pytest
from typer.testing import CliRunner

import fgcore
from fgcore.analysis.cache import DiskCache
from fgcore.cli import build_app
from fgcore.datasets import bundled_samples


@pytest.fixture(scope="session")
def classifier():
    return fgcore.load_model("modelnet10", "cpu")


@pytest.fixture(scope="session")
def bundled():
    return fgcore.open_dataset(bundled_samples())


@pytest.fixture
def furniture(tmp_path):
    """A copy of the bundled desks and tables, to be changed."""
    for name in ("desk", "table"):
        shutil.copytree(bundled_samples() / name, tmp_path / "furniture" / name)
    return tmp_path / "furniture"


@pytest.fixture
def cache():
    with closing(DiskCache()) as disk_cache:
        yield disk_cache


@pytest.fixture
def run_json():
    """run_json(*arguments) -> the command's result, and the objects that it printed."""

    def run_command(*arguments):
        result = CliRunner().invoke(build_app(), [*map(str, arguments), "--json"], catch_exceptions=False)
        return result, [json.loads(line) for line in result.stdout.splitlines()]

    return run_command
