import pytest

from fgcore import Settings
from fgcore.training.config import TrainingConfig
from fgcore.training.trainer import Reporter
from tests.fgcore.training.toy_data import write_toy_dataset


@pytest.fixture
def dataset_directory(tmp_path):
    return write_toy_dataset(tmp_path / "shapes")


@pytest.fixture
def config(dataset_directory, tmp_path):
    settings = Settings(grid=12, up="y")
    return TrainingConfig(
        dataset_directory,
        tmp_path / "model.safetensors",
        task="classes",
        settings=settings,
        epochs=1,
        batch_size=8,
    )


class RecordingReporter(Reporter):
    def __init__(self):
        self.notices, self.records = [], []

    def report_notice(self, text):
        self.notices.append(text)

    def report_epoch(self, record):
        self.records.append(record)


@pytest.fixture
def reporter():
    return RecordingReporter()
