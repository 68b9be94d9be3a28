"""A training run's options, as `fgcore train` takes them and as the `training` preference stores them."""

import json
from dataclasses import dataclass
from pathlib import Path

from fgcore.training.paths import get_checkpoint_path, get_log_path

type EpochRecord = dict[str, float]


@dataclass(frozen=True)
class TrainingRequest:
    """An empty or zero option leaves the choice to the trainer."""

    dataset_directory: str
    model_path: str
    task: str = "classes"
    base_model: str = ""
    epoch_count: int = 0
    verdicts_path: str = ""
    up: str = ""
    learning_rate: float = 0.0
    grid: int = 0
    k: int = 0
    overwrite: bool = False  # the model or another run's checkpoint; this run's own is resumed

    @property
    def checkpoint_path(self) -> Path:
        return get_checkpoint_path(Path(self.model_path))

    def build_arguments(self) -> list[str]:
        options = {
            "--task": self.task,
            "--from": self.base_model,
            "--epochs": self.epoch_count,
            "--rate": self.learning_rate,
            "--grid": self.grid,
            "--k": self.k,
            "--up": self.up,
            "--verdicts": self.verdicts_path,
        }
        arguments = [argument for flag, value in options.items() if value for argument in (flag, str(value))]
        return [
            "train",
            self.dataset_directory,
            "-o",
            self.model_path,
            *arguments,
            *["--overwrite"] * self.overwrite,
        ]

    def read_history(self) -> list[EpochRecord]:
        log_path = get_log_path(Path(self.model_path))
        return [json.loads(line) for line in log_path.read_text().splitlines()] if log_path.exists() else []


def encode_request(request: TrainingRequest) -> str:
    return json.dumps(
        {
            "folder": request.dataset_directory,
            "output": request.model_path,
            "task": request.task,
            "base": request.base_model,
            "epochs": request.epoch_count,
            "verdicts": request.verdicts_path,
            "up": request.up,
            "learning_rate": request.learning_rate,
            "grid": request.grid,
            "k": request.k,
            "overwrite": request.overwrite,
        }
    )


def decode_request(text: str) -> TrainingRequest:
    """Raises KeyError, TypeError or ValueError for a damaged value. Version 1 lacks the last four keys."""
    stored = json.loads(text)
    return TrainingRequest(
        dataset_directory=str(stored["folder"]),
        model_path=str(stored["output"]),
        task=str(stored["task"]),
        base_model=str(stored["base"]),
        epoch_count=int(stored["epochs"]),
        verdicts_path=str(stored["verdicts"]),
        up=str(stored["up"]),
        learning_rate=float(stored.get("learning_rate", 0)),
        grid=int(stored.get("grid", 0)),
        k=int(stored.get("k", 0)),
        # A version 1 run over an existing model was only started once the user had agreed to replace it.
        overwrite=bool(stored.get("overwrite", Path(stored["output"]).exists())),
    )
