"""Keeps every test out of the user's own folders, and property tests quick and repeatable."""

import pytest
from hypothesis import HealthCheck, settings

from fgcore.system.openmp import set_openmp_wait_policy

pytest_plugins = ["tests.archive_server"]
set_openmp_wait_policy()

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")

USER_DIRECTORY_VARIABLES = (
    "FGVIEWER_DATA_DIR",
    "FGVIEWER_CACHE_DIR",
    "FGVIEWER_CONFIG_DIR",
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
)


def redirect_user_directories(patch, home):
    for name in USER_DIRECTORY_VARIABLES:
        patch.setenv(name, str(home / name.lower()))


@pytest.fixture(scope="session", autouse=True)
def session_user_directories(tmp_path_factory):
    """For fixtures that outlive one test."""
    with pytest.MonkeyPatch.context() as patch:
        redirect_user_directories(patch, tmp_path_factory.mktemp("session-home"))
        yield


@pytest.fixture(autouse=True)
def private_user_directories(monkeypatch, tmp_path_factory):
    redirect_user_directories(monkeypatch, tmp_path_factory.mktemp("home"))
