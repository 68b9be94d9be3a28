"""The training loop."""

import hashlib
import json
import math
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from threading import Event

import numpy as np
import torch
from torch import Tensor

from fgcore.errors import InputError
from fgcore.network.devices import choose_device, get_training_dtype
from fgcore.network.torch_module import write_model
from fgcore.system.atomic_write import atomic_path
from fgcore.training.batches import BatchGenerator
from fgcore.training.checkpoint import TrainingState, read_checkpoint, restore_checkpoint, write_checkpoint
from fgcore.training.checkpoint_migration import add_unknown_output, is_version_1_of_run
from fgcore.training.config import TrainingConfig
from fgcore.training.data import hash_examples
from fgcore.training.data_loader import iterate_batches
from fgcore.training.distillation import TeacherEnsemble
from fgcore.training.distributed import DistributedContext, join_process_group
from fgcore.training.initialization import initialize_run, read_network
from fgcore.training.loss import compute_loss
from fgcore.training.optimizer import make_optimizers
from fgcore.training.paths import get_checkpoint_path, get_log_path
from fgcore.training.recipes import RECIPE_CONFIGS
from fgcore.training.targets import TrainingBatch
from fgcore.training.validation import (
    collate_validation,
    fit_temperature,
    fit_unknown_threshold,
    score_base_network,
    validate,
)

_CHECKPOINT_INTERVAL_SECONDS = 30
_EPOCH_VALIDATION_COUNT = 400  # shapes scored after each epoch; the last epoch scores them all


class Reporter:
    """Receives a run's progress. This base class discards it."""

    def report_notice(self, text: str) -> None:
        pass

    def report_step(self, step: int, step_count: int, seconds_left: float | None) -> None:
        pass

    def report_epoch(self, record: dict[str, float]) -> None:
        pass


def train(
    config: TrainingConfig,
    device: str = "auto",
    reporter: Reporter | None = None,
    stop: Event | None = None,
    overwrite: bool = False,
) -> bool:
    """Run or resume `config`. Returns False if `stop` was set first; the same `config` then resumes."""
    output = config.output
    if output.is_dir() or not os.access(output.resolve().parent, os.W_OK):
        raise InputError(f"{output}: cannot be written; name a file in a writable directory that exists")
    if output.suffix.lower() != ".safetensors":  # the log and checkpoint paths replace this suffix
        raise InputError(f"{output}: a model's name must end in .safetensors")
    if output.exists() and not overwrite:
        raise InputError(f"{output}: exists already; choose another name or add --overwrite")
    reporter = reporter or Reporter()
    with join_process_group(choose_device(device, reporter.report_notice)) as context:
        reporter = reporter if context.rank == 0 else Reporter()
        try:
            trainer = Trainer(config, context, reporter, stop or Event())
        except InterruptedError:
            return False
        if get_checkpoint_path(output).exists():
            trainer.resume(overwrite)
        return trainer.run_training()


class Trainer:
    def __init__(
        self, config: TrainingConfig, context: DistributedContext, reporter: Reporter, stop: Event
    ) -> None:
        self.config, self.context, self.reporter, self.stop = config, context, reporter, stop
        self.data, self.network = initialize_run(config, reporter.report_notice, stop)
        self.info = self.network.info
        self.recipe = RECIPE_CONFIGS[self.info.recipe]
        if "focal" in config.ablations:
            self.recipe = replace(self.recipe, uses_focal_loss=False)
        self.teachers = TeacherEnsemble(config.teachers, self.info, context.device, config.base)
        self.generator = BatchGenerator(config, self.info, self.data, context.rank, context.process_count)
        self.epoch_count = config.get_epoch_count(self.generator.steps_per_epoch)
        self.step_count = self.epoch_count * self.generator.steps_per_epoch
        self.dtype = get_training_dtype(context.device)
        self.micro_batch_count = 1  # doubles when a batch does not fit the GPU
        self.network.to(context.device).train()
        self.optimizers = make_optimizers(self.recipe, self.network)
        stride = math.ceil(len(self.data.validation) / _EPOCH_VALIDATION_COUNT) or 1
        self.epoch_validation = list(collate_validation(self.info, self.data.validation[::stride]))
        self.state = TrainingState(self._compute_run_id())
        self._pending_scores: list[Tensor] = []  # read in bulk, since each read waits for the GPU
        reporter.report_notice(
            f"{len(self.data.training)} training and {len(self.data.validation)} validation shapes, "
            f"{len(self.info.classes)} classes, {self.epoch_count} epochs on {context.device.type}"
        )

    def resume(self, overwrite: bool) -> None:
        """Continue from the checkpoint. With `overwrite`, one that cannot be used is ignored."""
        try:
            self._restore_state()
            self.reporter.report_notice(f"resuming at step {self.state.step} of {self.step_count}")
        except InputError:
            if not overwrite:
                raise

    def run_training(self) -> bool:
        state, module = self.state, self.context.wrap_network(self.network)
        first_step, start_time, checkpoint_time = state.step, time.monotonic(), -math.inf
        self.batch_iterator = self._iterate_batches()
        self.reporter.report_step(state.step, self.step_count, None)
        while state.step < self.step_count:
            is_stopping = self.context.reduce_any(self.stop.is_set())
            if is_stopping or time.monotonic() - checkpoint_time > _CHECKPOINT_INTERVAL_SECONDS:
                self._save_checkpoint()
                checkpoint_time = time.monotonic()
            if is_stopping:
                return False
            self._run_step(module)
            seconds_per_step = (time.monotonic() - start_time) / (state.step - first_step)
            seconds_left = seconds_per_step * (self.step_count - state.step)
            self.reporter.report_step(state.step, self.step_count, seconds_left)
            if state.step % self.generator.steps_per_epoch == 0:
                self._collect_scores()
                if self.context.rank == 0:
                    self._finish_epoch(seconds_left)
        return True

    def _compute_run_id(self) -> str:
        config = self.config
        identity = [
            replace(self.info, command="", terms="").to_metadata()["fgcore"],
            hash_examples(self.data.training),
            [config.base, config.teachers, config.learning_rate, config.ablations, config.settings.seed],
            [config.scan_probability, config.mix_probability, config.real_scan_fraction],
            [self.step_count, self.generator.batch_size, self.context.process_count],
        ]
        return hashlib.sha256(json.dumps(identity).encode()).hexdigest()

    def _restore_state(self) -> None:
        checkpoint = read_checkpoint(get_checkpoint_path(self.config.output))
        if checkpoint.version == 1 and is_version_1_of_run(checkpoint, self.generator, self.step_count):
            checkpoint = add_unknown_output(checkpoint, self.network, self.optimizers)
        elif checkpoint.state.run_id != self.state.run_id:
            raise InputError(
                f"{checkpoint.path}: this is an unfinished run with other data or options; "
                "repeat that run's command to resume it, or add --overwrite to start again"
            )
        restore_checkpoint(checkpoint, self.network, self.optimizers)
        self.state = replace(checkpoint.state, run_id=self.state.run_id)

    def _iterate_batches(self) -> Iterator[list[TrainingBatch[Tensor]]]:
        steps = range(self.state.step, self.step_count)
        return iterate_batches(self.generator, steps, self.micro_batch_count, self.context.device)

    def _get_peak_learning_rate(self) -> float:
        default = self.recipe.fine_tuning_learning_rate if self.config.base else self.recipe.learning_rate
        return self.config.learning_rate or default

    def _run_step(self, module: torch.nn.Module) -> None:
        while True:
            try:
                self._pending_scores.append(self._compute_gradients(module, next(self.batch_iterator)))
                break
            except torch.OutOfMemoryError as error:
                if self.context.process_count > 1 or self.generator.batch_size < 4 * self.micro_batch_count:
                    raise InputError(
                        f"out of GPU memory at batch size {self.generator.batch_size}; "
                        "reduce --batch-size or use --device cpu"
                    ) from error
                self.micro_batch_count *= 2
                self.batch_iterator = self._iterate_batches()
                self.reporter.report_notice(
                    f"out of GPU memory: each batch now runs as {self.micro_batch_count} micro-batches"
                )
        factor = self.recipe.schedule((self.state.step + 0.5) / self.step_count)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = self._get_peak_learning_rate() * factor
            optimizer.step()
        self.state.step += 1

    def _compute_gradients(
        self, module: torch.nn.Module, micro_batches: list[TrainingBatch[Tensor]]
    ) -> Tensor:
        """Set the gradients for one batch, and return its (2,) loss and accuracy on the device."""
        torch.manual_seed(hash((self.config.settings.seed, self.state.step, self.context.rank)))
        self.network.zero_grad()
        scores = []
        for batch in micro_batches:
            teacher_targets = self.teachers.predict_targets(batch, self.dtype)
            outputs = module(batch.inputs, self.dtype)
            loss = compute_loss(self.recipe, batch, outputs, teacher_targets) / len(micro_batches)
            loss.backward()
            correct_count = (outputs.logits.argmax(1) == batch.class_targets.argmax(1)).sum()
            scores.append(torch.stack([loss.detach(), correct_count / self.generator.batch_size]))
        return torch.stack(scores).sum(0)

    def _collect_scores(self) -> None:
        """Add the pending steps to the epoch's sums. A diverged run stops here, before anything is saved."""
        scores = torch.stack(self._pending_scores).tolist() if self._pending_scores else []
        self._pending_scores.clear()
        for step, (loss, accuracy) in enumerate(scores, self.state.step - len(scores)):
            if not math.isfinite(loss):
                raise InputError(
                    f"loss is {loss} at step {step} with learning rate {self._get_peak_learning_rate()}; "
                    "reduce --rate"
                )
            self.state.loss_sum += loss
            self.state.accuracy_sum += accuracy

    def _finish_epoch(self, seconds_left: float) -> None:
        state, steps_per_epoch = self.state, self.generator.steps_per_epoch
        is_last = state.step == self.step_count
        batches = collate_validation(self.info, self.data.validation) if is_last else self.epoch_validation
        validation = validate(self.network, batches)
        record = {
            "epoch": state.step // steps_per_epoch,
            "epochs": self.epoch_count,
            "loss": state.loss_sum / steps_per_epoch,
            "train_accuracy": state.accuracy_sum / steps_per_epoch,
            **validation.metrics,
            "seconds_left": round(seconds_left, 1),
        }
        if is_last and self.config.base:
            base = read_network(self.config.base).to(self.context.device)
            record |= score_base_network(base, self.info, self.data.validation)
        state.history.append(record)
        state.loss_sum = state.accuracy_sum = 0.0
        with atomic_path(get_log_path(self.config.output)) as temporary_path:
            temporary_path.write_text("".join(json.dumps(line) + "\n" for line in state.history))
        if is_last:
            threshold = 0.0
            if self.info.rejects and not self.info.parts:
                is_real_scan = np.array([example.is_real_scan for example in self.data.validation], bool)
                threshold = fit_unknown_threshold(validation.unknown_margins, is_real_scan)
            info = replace(
                self.info,
                temperature=fit_temperature(validation.class_logits),
                part_temperature=fit_temperature(validation.part_logits),
                unknown_threshold=threshold,
                validation=validation.metrics,
            )
            write_model(self.config.output, info, self.network)
            get_checkpoint_path(self.config.output).unlink(missing_ok=True)
        self.reporter.report_epoch(record)

    def _save_checkpoint(self) -> None:
        self._collect_scores()
        if self.context.rank == 0:
            write_checkpoint(
                get_checkpoint_path(self.config.output), self.state, self.network, self.optimizers
            )
