"""How many planted label errors the suspect lists find.

python -m benchmarks.label_errors parts ShapeNetPart
python -m benchmarks.label_errors classes ModelNet10
"""

import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

import fgcore
from fgcore.analysis.evaluation import evaluate
from fgcore.analysis.label_errors import rank_part_suspects, rank_suspects
from fgcore.datasets import Dataset
from fgcore.datasets.corrected import apply_corrections
from fgcore.datasets.corrections import Corrections, write_corrections
from fgcore.datasets.part_edits import PartEdit
from fgcore.datasets.verdicts import Verdict

SWAPPED_FRACTION, FLIPPED_FRACTION, REVIEWED_FRACTION = 0.05, 0.1, 0.1
MIN_SWAP_RECALL = 0.8

app = typer.Typer(help=__doc__, add_completion=False)


@app.command("parts")
def measure_swap_recall(
    directory: Path, split: str = "test", model: str = "shapenetpart", seed: int = 0
) -> None:
    """Swap two parts' labels in 5% of the chairs and tables, and count those in the top 10% of suspects."""
    dataset, generator = fgcore.open_dataset(directory), np.random.default_rng(seed)
    samples = [sample for sample in dataset.split(split) if sample.truth in ("chair", "table")]
    edits, swapped_parts = {}, {}
    for index in generator.permutation(len(samples)):
        sample, shape = samples[index], dataset.load(samples[index])
        assert shape.labels is not None
        if len(present := np.unique(shape.labels[shape.labels >= 0])) < 2:
            continue
        first, second = generator.choice(present, 2, replace=False).tolist()
        labels = np.select([shape.labels == first, shape.labels == second], [second, first], shape.labels)
        edits[sample.name] = PartEdit.from_labels(shape, labels, sample.truth, dataset.parts[sample.truth])
        swapped_parts[sample.name] = {first, second}
        if len(edits) >= SWAPPED_FRACTION * len(samples):
            break
    corrupted = apply_corrections(dataset, Corrections(part_edits=edits))
    suspects = rank_part_suspects(evaluate(fgcore.load_model(model), corrupted, samples))
    reviewed = suspects[: int(REVIEWED_FRACTION * len(suspects))]
    pairs = {item.outcome.sample.name: item.pair for item in reviewed if item.outcome.sample.name in edits}
    named_count = sum({pair.labeled, pair.predicted} == swapped_parts[name] for name, pair in pairs.items())
    print(f"{len(edits)} of {len(samples):,} {split} chairs and tables have two labels swapped")
    print(f"{len(pairs)} ({len(pairs) / len(edits):.1%}) are among the top {len(reviewed)} suspects")
    print(f"the worst part pair is the swapped pair in {named_count} of those")
    if len(pairs) < MIN_SWAP_RECALL * len(edits):
        raise SystemExit(f"recall is below {MIN_SWAP_RECALL:.0%}")


@app.command("classes")
def measure_correction_gain(
    directory: Path, epochs: int = 6, base: str | None = None, max_per_class: int | None = None, seed: int = 0
) -> None:
    """Flip 10% of the training labels, train, correct the top 10% of suspects, and train again.

    A simulated reviewer gives each of those suspects its original label. `--base` fine-tunes that model.
    """
    original = fgcore.open_dataset(directory)
    with TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        dataset = copy_with_flipped_labels(original, work_directory / "flipped", max_per_class, seed)
        training = dataset.split("train")
        true_labels = {sample.name: original.by_name[sample.name].truth for sample in training}
        flipped = {sample.name for sample in training if sample.truth != true_labels[sample.name]}

        def train_model(name: str, *options: str) -> fgcore.Model:
            path = work_directory / f"{name}.safetensors"
            arguments = ["train", str(dataset.root), "-o", str(path), f"--epochs={epochs}", f"--seed={seed}"]
            arguments += [*options, *(["--from", base] if base else [])]
            subprocess.run([sys.executable, "-m", "fgcore", *arguments], check=True, stdout=sys.stderr)
            return fgcore.load_model(path)

        model = train_model("flipped")
        print(f"{len(flipped)} of {len(training):,} training labels flipped; {epochs} epochs")
        print(f"test accuracy with flipped labels: {evaluate(model, dataset).accuracy:.1%}", flush=True)
        suspects = rank_suspects(evaluate(model, dataset, training))[
            : round(REVIEWED_FRACTION * len(training))
        ]
        found = flipped & {suspect.outcome.sample.name for suspect in suspects}
        print(
            f"{len(found)} flips ({len(found) / len(flipped):.1%}) are among the top {len(suspects)} suspects"
        )
        verdicts = {name: Verdict("wrong label", corrected_label=true_labels[name]) for name in found}
        write_corrections(work_directory / "verdicts.json", dataset, Corrections(verdicts))
        model = train_model("corrected", "--verdicts", str(work_directory / "verdicts.json"))
        print(f"test accuracy after the corrections: {evaluate(model, dataset).accuracy:.1%}")


def copy_with_flipped_labels(dataset: Dataset, target: Path, max_per_class: int | None, seed: int) -> Dataset:
    """Copy the files to `target`, with `FLIPPED_FRACTION` of the training files under another class."""
    generator, counts, samples = np.random.default_rng(seed), Counter[tuple[str, str]](), []
    for sample in dataset.samples:
        counts[sample.truth, sample.split] += 1
        if max_per_class is None or counts[sample.truth, sample.split] <= max_per_class:
            samples.append(sample)
    training_indices = [index for index, sample in enumerate(samples) if sample.split == "train"]
    for index in generator.choice(training_indices, round(FLIPPED_FRACTION * len(training_indices)), False):
        other_classes = [name for name in dataset.classes if name != samples[index].truth]
        samples[index] = replace(samples[index], truth=str(generator.choice(other_classes)))
    for sample in samples:
        (target / sample.truth / sample.split).mkdir(parents=True, exist_ok=True)
        shutil.copy(sample.path, target / sample.truth / sample.split)
    return fgcore.open_dataset(target)


if __name__ == "__main__":
    app()
