import os
import subprocess
import sys

import pytest

from fgcore.system.atomic_write import atomic_path

KILLED_SAVE = """
import os, pathlib, sys
from fgcore.system.atomic_write import atomic_path
with atomic_path(pathlib.Path(sys.argv[1])) as path:
    path.write_text("half")
    os._exit(9)
"""


def save_text(target, text):
    with atomic_path(target) as path:
        path.write_text(text)


@pytest.mark.skipif(os.name != "posix", reason="elsewhere, temporary files expire by age only")
def test_the_next_save_removes_the_file_of_a_killed_process(tmp_path):
    save_text(target := tmp_path / "model.bin", "old")
    subprocess.run([sys.executable, "-c", KILLED_SAVE, target], check=False)
    assert (target.read_text(), len(list(tmp_path.iterdir()))) == ("old", 2)
    save_text(target, "new")
    assert list(tmp_path.iterdir()) == [target]


def test_a_save_in_progress_and_other_files_are_not_removed(tmp_path):
    for name in (".0123456789ab.partial.json", "ModelNet10.zip.partial", ".notes.partial.txt"):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, 0))
    with atomic_path(tmp_path / "a.txt") as path:
        path.write_text("a")
        save_text(tmp_path / "b.txt", "b")
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"a.txt", "b.txt", "ModelNet10.zip.partial", ".notes.partial.txt"}
