"""The files that a run writes beside its model. Importing this module needs no torch."""

from pathlib import Path


def get_checkpoint_path(model_path: Path) -> Path:
    return model_path.with_suffix(".checkpoint")


def get_log_path(model_path: Path) -> Path:
    return model_path.with_suffix(".metrics.jsonl")
