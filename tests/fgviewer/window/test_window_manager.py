"""The program on an X server of its own, under a window manager without a compositor."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest

WIDTH, HEIGHT = 1366, 768
TIMEOUT_SECONDS = 120
START_PANEL = np.s_[80:400, 10:250]  # rows and columns whose content does not change by itself

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("Xvfb", "openbox", "xdotool"))), reason="needs Xvfb, openbox and xdotool"
)


class Desktop:
    def __init__(self, directory, exit_stack):
        self._framebuffer_path, self._exit_stack = directory / "Xvfb_screen0", exit_stack
        self._environment = {name: value for name, value in os.environ.items() if name != "WAYLAND_DISPLAY"}
        screen = ("-screen", "0", f"{WIDTH}x{HEIGHT}x24")
        server = self.start_process("Xvfb", "-displayfd", "1", *screen, "-fbdir", directory, "-noreset")
        self._environment |= {"DISPLAY": f":{int(server.stdout.readline())}", "QT_QPA_PLATFORM": "xcb"}
        self.start_process("openbox", "--startup", "echo started").stdout.readline()

    def start_process(self, *command):
        process = subprocess.Popen(command, env=self._environment, stdout=subprocess.PIPE)
        self._exit_stack.enter_context(process)
        self._exit_stack.callback(process.terminate)
        return process

    def run_xdotool(self, *arguments):
        command = ["xdotool", *map(str, arguments)]
        subprocess.run(command, env=self._environment, check=True, timeout=TIMEOUT_SECONDS)

    def grab_start_panel(self):
        pixels = np.fromfile(self._framebuffer_path, np.uint8)[-WIDTH * HEIGHT * 4 :]  # after the XWD header
        return pixels.reshape(HEIGHT, WIDTH, 4)[START_PANEL][..., :3].astype(int)


@pytest.fixture
def desktop(tmp_path):
    with ExitStack() as exit_stack:
        yield Desktop(tmp_path, exit_stack)


def wait_until(condition, timeout_seconds, message):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, message
        time.sleep(0.1)


def test_closed_menus_and_dialogs_are_erased(desktop):
    desktop.start_process(sys.executable, "-m", "fgviewer", "--device", "cpu")
    desktop.run_xdotool("search", "--sync", "--onlyvisible", "--name", ". fgviewer$")
    wait_until(lambda: desktop.grab_start_panel().std() > 30, TIMEOUT_SECONDS, "the Start panel is not drawn")
    expected = desktop.grab_start_panel()

    def compute_changed_fraction():
        return np.mean(np.abs(desktop.grab_start_panel() - expected).max(axis=2) > 20)

    open_menu = ("mousemove", 30, 33, "click", 1)
    open_dialog = ("key", "F1", "search", "--sync", "--onlyvisible", "--name", "Keys and mouse")
    for command in (open_menu, (*open_dialog, "windowmove", "--sync", 0, 60)):
        desktop.run_xdotool(*command)
        wait_until(lambda: compute_changed_fraction() > 0.1, TIMEOUT_SECONDS, f"{command} showed nothing")
        desktop.run_xdotool("key", "Escape")
        wait_until(lambda: compute_changed_fraction() < 0.005, 20, f"what {command} showed is still painted")
