"""Downloads, from a server that each test starts on the loopback address."""

import json
import shutil
import stat
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from fgcore import InputError, open_dataset
from fgcore.cli import build_app
from fgcore.datasets import download as downloads
from fgcore.datasets.download import download


@pytest.fixture
def server(archive_server):
    return archive_server


def list_files(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


def test_leaves_only_the_data_set_and_fetches_it_once(server, tmp_path):
    archive, steps = server.publish(), {}
    (tmp_path / ".Toy.partial").mkdir()
    (tmp_path / ".Toy.partial" / "left by a killed process.off").touch()
    path = download(archive, tmp_path, lambda step, done, total: steps.update({step: done / total}))
    assert list_files(tmp_path) == ["Toy/bed/train/a.off", "Toy/desk/test/b.off"]
    assert steps == {"Downloading": 1, "Checking": 1, "Unpacking": 1}
    assert download(archive, tmp_path) == path
    assert server.ranges == [None]


@pytest.mark.parametrize("resumes", [True, False])
def test_resumes_after_a_lost_connection(server, tmp_path, resumes):
    archive = server.publish()
    server.truncate_at, server.resumes = 4096, resumes
    with pytest.raises(InputError, match="connection was lost"):
        download(archive, tmp_path)
    server.truncate_at = None
    assert open_dataset(download(archive, tmp_path)).classes == ("bed", "desk")
    assert server.ranges == [None, "bytes=4096-"]


@pytest.mark.parametrize("cancelled_step", ["Downloading", "Checking", "Unpacking"])
def test_cancelling_leaves_no_partial_data_set(server, tmp_path, cancelled_step):
    def cancel_step(step, done, total):
        if step == cancelled_step and done:
            raise KeyboardInterrupt

    archive = server.publish()
    with pytest.raises(KeyboardInterrupt):
        download(archive, tmp_path, cancel_step)
    assert [path.name for path in tmp_path.iterdir()] == ["Toy.zip.partial"]
    assert len(open_dataset(download(archive, tmp_path)).samples) == 2


@pytest.mark.parametrize("corrupt", [bytes.swapcase, lambda body: body[:500], lambda body: body + b"more"])
def test_other_bytes_fail_the_checksum_and_are_deleted(server, tmp_path, corrupt):
    archive = server.publish()
    server.body = corrupt(server.body)
    with pytest.raises(InputError, match="sha256 checksum"):
        download(archive, tmp_path)
    assert list_files(tmp_path) == []


def test_an_http_error_names_the_url(server, tmp_path):
    server.status = 404
    with pytest.raises(InputError, match=r"toy\.zip: the server answered 404"):
        download(server.publish(), tmp_path)


@pytest.mark.parametrize("kind", ["parent", "backslash", "absolute", "link"])
def test_members_that_leave_the_directory_are_refused(server, tmp_path, kind):
    link = zipfile.ZipInfo("Set/link")
    link.external_attr = stat.S_IFLNK << 16
    members = {
        "parent": "../x.off",
        "backslash": "Set\\..\\..\\x.off",
        "absolute": f"{tmp_path}/x.off",
        "link": link,
    }
    with pytest.raises(InputError, match="link or lies outside"):
        download(server.publish(members[kind]), tmp_path / "data")
    assert list_files(tmp_path) == ["data/Toy.zip.partial"]


def test_another_directory_of_that_name_is_not_modified(server, tmp_path):
    (tmp_path / "Toy").mkdir()
    (tmp_path / "Toy" / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="Move it"):
        download(server.publish(), tmp_path)
    assert list_files(tmp_path) == ["Toy/thesis.tex"]


def test_a_full_disk_is_found_before_downloading(server, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
    with pytest.raises(InputError, match="free space"):
        download(server.publish(), tmp_path)
    assert server.ranges == []


def test_the_command_shows_the_terms_and_uses_a_mirror(server, monkeypatch):
    archive = server.publish()
    monkeypatch.setattr(downloads, "ARCHIVES", {"toy": replace(archive, url="")})
    result = CliRunner().invoke(build_app(), ["download", "Toy", "--url", archive.url, "--json"])
    assert json.loads(result.stdout) == {
        "name": "toy",
        "path": str(downloads.get_default_directory() / "Toy"),
    }
    assert "Terms." in result.stderr
