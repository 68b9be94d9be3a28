"""Each channel's peak activation on every shape of a data set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np

from fgcore.datasets import Dataset, Sample
from fgcore.errors import InputError
from fgcore.inference.grid_model import GridModel
from fgcore.network.stages import Block
from fgcore.settings import Settings
from fgviewer.jobs.runner import Job
from fgviewer.network.activations import get_occupied_features

BATCH_SIZE = 8  # every block's activations are held for each shape of a batch


@dataclass(frozen=True, eq=False)
class PeakActivations:
    sample_names: tuple[str, ...]
    peaks: dict[str, np.ndarray]  # by block key: (samples, channels) maxima over the occupied cells
    failed_count: int

    def rank_samples(self, block: Block, channel: int) -> list[str]:
        """The names of the samples that activate the channel, the highest peak first."""
        peaks = self.peaks[block.key][:, channel]
        return [self.sample_names[index] for index in np.argsort(-peaks, kind="stable") if peaks[index] > 0]


def compute_peak_activations(
    job: Job,
    model: GridModel,
    dataset: Dataset,
    samples: Sequence[Sample],
    settings: Settings,
    blocks: Sequence[Block],
) -> PeakActivations:
    """One pass covers all `blocks`, so that any other channel can then be ranked at once."""
    names, peaks = [], defaultdict(list)
    for batch_index, batch in enumerate(batched(samples, BATCH_SIZE, strict=False)):
        job.raise_if_cancelled()
        job.report_progress(batch_index * BATCH_SIZE, len(samples))
        poses = []
        for sample in batch:
            try:
                poses.append(model.preprocess_shape(dataset.load(sample), settings))
            except InputError, OSError:
                continue  # counted in `failed_count`
            names.append(sample.name)
        for prediction in model.predict_preprocessed(poses, settings, return_features=True) if poses else ():
            for block in blocks:
                peaks[block.key].append(get_occupied_features(prediction, block)[1].max(axis=0))
    if not names:
        raise InputError(f"{dataset.root}: none of the {len(samples):,} samples can be read")
    stacked = {key: np.stack(rows) for key, rows in peaks.items()}
    return PeakActivations(tuple(names), stacked, len(samples) - len(names))
