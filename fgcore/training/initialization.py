"""The start of a run: its data in memory, the model's description and the initial weights."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event

import torch

from fgcore.datasets import Dataset, open_dataset
from fgcore.datasets.corrected import apply_corrections
from fgcore.errors import InputError
from fgcore.inference.model import load_model
from fgcore.model_info import ModelInfo, get_model_path, read_model_info
from fgcore.names import find_name
from fgcore.network.torch_module import TorchNetwork, load_network
from fgcore.training.config import TrainingConfig, describe_model
from fgcore.training.data import Notify, TrainingData, read_training_data, split_samples

_UP_SAMPLE_COUNT = 200
_CLASS_OUTPUTS = ("head.classifier.weight", "head.classifier.bias")
_ELASTIC_PART_OUTPUTS = ("part_head.point_classifier", "part_head.cell_classifier")
_PAPER_PART_OUTPUTS = ("part_classifier.weight", "part_classifier.bias")


def initialize_run(config: TrainingConfig, notify: Notify, stop: Event) -> tuple[TrainingData, TorchNetwork]:
    """The training data, and the network on the CPU with its description as `network.info`."""
    base = read_network(config.base) if config.base else None
    dataset = open_dataset(config.dataset)
    if config.verdicts:
        dataset = _apply_verdicts(dataset, config.verdicts, notify)
    if dataset.skipped:
        notify(
            f"{len(dataset.skipped)} files lie outside every class directory, such as {dataset.skipped[0]}"
        )
    with_parts = config.task == "parts" if config.task else bool(base.info.parts if base else dataset.parts)
    if with_parts and not dataset.classes:
        dataset = dataset.as_category(dataset.root.name)
    if not dataset.classes:
        raise InputError(
            f"{config.dataset}: training needs at least two classes, one subdirectory each, or --task parts"
        )
    if not split_samples(dataset)[0]:
        raise InputError(
            f"{config.dataset}: its shapes are all in test or val splits, which are not trained on"
        )
    if with_parts and not (config.task or base):
        notify("the shapes have part labels, so this is a part model; --task classes overrides this")
    up = dataset.up if config.settings.up == "auto" else config.settings.up
    if up == "auto":
        up = _estimate_up_direction(dataset, config.base or "modelnet10")
        notify(f"the shapes look {up.upper()}-up; --up overrides this")
    data = read_training_data(config, dataset, up, with_parts, notify, stop)
    terms = [*data.terms, *(read_model_info(teacher).terms for teacher in config.teachers)]
    info = describe_model(config, base.info if base else None, data.classes, data.parts, up, terms)
    torch.manual_seed(config.settings.seed)
    network = TorchNetwork(info)
    if base:
        load_matching_weights(network, base)
    return data, network


def _apply_verdicts(dataset: Dataset, path: Path, notify: Notify) -> Dataset:
    corrected = apply_corrections(dataset, path)
    corrections = corrected.corrections
    notify(
        f"{len(corrected.relabeled)} labels corrected, {len(corrections.part_edits)} shapes with edited parts"
    )
    if corrections.unmatched_count:
        notify(f"{corrections.unmatched_count} corrections are ignored: their files are missing or changed")
    return corrected


def read_network(model: str) -> TorchNetwork:
    """The trainable network of a shipped model or a model file."""
    path = get_model_path(model)
    return load_network(path.read_bytes(), read_model_info(model), path)


def _estimate_up_direction(dataset: Dataset, model_name: str) -> str:
    """The direction that the model chooses for most training shapes."""
    model = load_model(model_name, "cpu")
    samples = split_samples(dataset)[0]
    votes: Counter[str] = Counter({model.info.home_up: 0})
    for sample in samples[:: len(samples) // _UP_SAMPLE_COUNT + 1]:
        with suppress(InputError, OSError):  # reading the training data reports these
            votes[model.predict(dataset.load(sample)).prepared.up] += 1
    return votes.most_common(1)[0][0]


def load_matching_weights(network: TorchNetwork, base: TorchNetwork) -> None:
    """Copy every weight of `base` that fits. Output layers are copied by class and part name."""
    info, base_info = network.info, base.info
    class_pairs = match_class_indices(info.classes, base_info.classes)
    if info.rejects and base_info.rejects:
        class_pairs.append((len(info.classes), len(base_info.classes)))
    part_pairs = _match_part_columns(info, base_info)
    weights = network.state_dict()
    for name, source in base.state_dict().items():
        if (target := weights.get(name)) is None:
            continue
        pairs = part_pairs
        if name in _CLASS_OUTPUTS:
            target, source, pairs = target[None], source[None], class_pairs
        elif name in _PAPER_PART_OUTPUTS:
            target, source = target.unflatten(0, (info.k + 1, -1)), source.unflatten(0, (base_info.k + 1, -1))
        elif name not in _ELASTIC_PART_OUTPUTS:
            if target.shape == source.shape:
                target.copy_(source)
            continue
        for index, base_index in pairs if len(target) == len(source) else ():
            target[:, index] = source[:, base_index]


def match_class_indices(names: Sequence[str], base_names: Sequence[str]) -> list[tuple[int, int]]:
    """The index pairs of the names that occur in both sequences."""
    matches = (find_name(name, base_names) for name in names)
    return [(index, base_names.index(match)) for index, match in enumerate(matches) if match is not None]


def _match_part_columns(info: ModelInfo, base_info: ModelInfo) -> list[tuple[int, int]]:
    pairs = []
    for category, columns in info.part_columns.items():
        if (base_category := find_name(category, base_info.parts)) is not None:
            base_start = base_info.part_columns[base_category].start
            matches = match_class_indices(info.parts[category], base_info.parts[base_category])
            pairs += [(columns.start + index, base_start + base_index) for index, base_index in matches]
    return pairs
