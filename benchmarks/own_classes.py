"""Fine-tuning on 20 shapes each of five new classes: `python -m benchmarks.own_classes MODELNET40`."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

import fgcore
from fgcore.analysis.evaluation import evaluate
from fgcore.model_info import read_model_info


def main(directory: Path, draws: int = 3, seed: int = 0) -> None:
    dataset, rng = fgcore.open_dataset(directory), np.random.default_rng(seed)
    unseen = sorted(set(dataset.classes) - set(read_model_info("modelnet10").classes))
    print("| classes | test accuracy | unknown | other classes unknown | seconds |\n|---|---|---|---|---|")
    accuracies = []
    for _ in range(draws):
        classes = sorted(rng.choice(unseen, 5, replace=False).tolist())
        with TemporaryDirectory() as temporary_directory:
            shapes, output = (
                Path(temporary_directory, "shapes"),
                Path(temporary_directory, "mine.safetensors"),
            )
            for name in classes:
                (shapes / name).mkdir(parents=True)
                paths = [sample.path for sample in dataset.split("train") if sample.truth == name]
                for index in rng.choice(len(paths), 20, replace=False):
                    shutil.copy(paths[index], shapes / name)
            started = time.perf_counter()
            arguments = ["train", str(shapes), "--from", "modelnet10", "-o", str(output)]
            subprocess.run([sys.executable, "-m", "fgcore", *arguments], check=True, capture_output=True)
            seconds = time.perf_counter() - started
            model = fgcore.load_model(output)
        tests = [sample for sample in dataset.split("test") if sample.truth in classes]
        others = [sample for sample in dataset.split("test") if sample.truth not in classes][::10]
        known, other = (evaluate(model, dataset, samples) for samples in (tests, others))
        accuracies.append(known.accuracy)
        rates = f"{known.accuracy:.1%} | {known.unknown_rate:.1%} | {other.unknown_rate:.1%}"
        print(f"| {', '.join(classes)} | {rates} | {seconds:.0f} |", flush=True)
    print(f"| mean | {np.mean(accuracies):.1%} | | | |")


if __name__ == "__main__":
    typer.run(main)
