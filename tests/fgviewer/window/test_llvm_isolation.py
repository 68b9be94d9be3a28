import subprocess
import sys
from importlib.util import find_spec

import pytest

SCRIPT = """
from PySide6.QtWidgets import QApplication, QWidget
from fgviewer.viewport.canvas import Canvas

app, parent = QApplication([]), QWidget()
canvas = Canvas(parent)
assert not canvas.grabFramebuffer().isNull()
import triton._C.libtriton
canvas.close()
"""


@pytest.mark.skipif(find_spec("triton") is None, reason="this build of PyTorch has no Triton")
def test_triton_can_be_imported_after_opengl_has_started():
    assert subprocess.run([sys.executable, "-c", SCRIPT], timeout=120).returncode == 0
