"""Which samples a teacher affects, and when its features are matched."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fgcore import Settings
from fgcore.network.transfer import move_to_device
from fgcore.training.batches import build_training_sample
from fgcore.training.data import Example
from fgcore.training.distillation import TeacherEnsemble
from fgcore.training.initialization import read_network
from fgcore.training.loss import compute_loss
from fgcore.training.recipes import RECIPE_CONFIGS
from fgcore.training.targets import collate_samples

CPU = torch.device("cpu")


def compute_test_loss(student_name, teachers, base, truth="chair", **sample_fields):
    student = read_network(student_name).eval()
    example = Example("shape", truth, np.random.default_rng(0).random((500, 3)) * (1, 0.6, 0.4))
    sample = build_training_sample(student.info, example, student.info.resolve(Settings()))
    batch = move_to_device(collate_samples(student.info, [replace(sample, **sample_fields)]), CPU)
    targets = TeacherEnsemble(teachers, student.info, CPU, base).predict_targets(batch, torch.float32)
    return compute_loss(RECIPE_CONFIGS["elastic"], batch, student(batch.inputs), targets).item()


def test_features_are_matched_only_to_the_base_model():
    teachers = ["modelnet10"]
    assert compute_test_loss("modelnet10", teachers, "modelnet10") == pytest.approx(
        compute_test_loss("modelnet10", teachers, None)
    )
    assert compute_test_loss("furniture-scans", teachers, "modelnet10") > (
        compute_test_loss("furniture-scans", teachers, None) + 0.05
    )


@pytest.mark.parametrize("fields", [{"is_upright": False}, {"is_real_scan": True}, {"truth": None}, {}])
def test_a_teacher_affects_only_upright_known_shapes_that_are_not_real_scans(fields):
    with_teacher = compute_test_loss("furniture-scans", ["modelnet10"], "modelnet10", **fields)
    without_teacher = compute_test_loss("furniture-scans", [], None, **fields)
    assert (with_teacher == pytest.approx(without_teacher)) == bool(fields)
