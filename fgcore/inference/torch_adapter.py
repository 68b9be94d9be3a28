"""Calling a user's network on NumPy batches: device, evaluation mode, seeding and batch size."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from fgcore.inference import torch_inspection
from fgcore.inference.errors import ModelError, describe_exception

# Points in one batch. On the CPU, larger batches fall out of the cache and run slower.
_BATCH_POINTS = {"cpu": 4096, "cuda": 65_536, "mps": 16_384}
# One lock for all networks: they share torch's random generators, and two wrappers may share a module.
_forward_lock = threading.RLock()


class TorchAdapter:
    def __init__(
        self,
        network: Callable[..., Any],
        channels_first: bool,
        embedding_layer: str | None,
        batch_size: int | None,
    ) -> None:
        self.network, self.modules = network, torch_inspection.find_modules(network)
        self.notices: list[str] = []
        self._channels_first, self._batch_size = channels_first, batch_size
        self._recorder = torch_inspection.EmbeddingRecorder(self.modules, embedding_layer, channels_first)
        self._input_device = torch.device("cpu")
        self._is_stochastic: bool | None = None  # unknown until the first call

    @property
    def device(self) -> torch.device:
        """The device of the network's parameters, which its owner may change at any time."""
        parameters = (parameter for module in self.modules for parameter in module.parameters())
        return next((parameter.device for parameter in parameters), self._input_device)

    def move_to_device(self, name: str) -> None:
        """`auto` moves only a module: any other callable may hold state that cannot be moved with it."""
        from fgcore.network.devices import choose_device

        if name != "auto" or isinstance(self.network, torch.nn.Module):
            self._set_device(choose_device(name, self.notices.append))

    def get_batch_size(self, point_count: int) -> int:
        """Clouds in the next call.

        A network that draws random numbers, as PointNet++ does for farthest-point sampling, gets one cloud
        at a time, so that a prediction depends on the seed but not on the rest of the batch.
        """
        if self._batch_size is not None:
            return self._batch_size
        if self._is_stochastic is not False:
            return 1
        return max(_BATCH_POINTS.get(self.device.type, 0) // point_count, 1)

    def run_batch(
        self, clouds: np.ndarray, one_hot: np.ndarray | None, seed: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the network's scores and (B, D) embeddings for (B, N, 3 or 6) float32 `clouds`."""
        with _forward_lock:
            try:
                return self._forward(clouds, one_hot, seed)
            except torch.OutOfMemoryError as error:
                if len(clouds) == 1 and self.device.type == "cpu":
                    raise ModelError(describe_exception(error)) from error
            except (Exception, SystemExit) as error:
                shape = (clouds.mT if self._channels_first else clouds).shape
                raise ModelError(f"{describe_exception(error)}; the input had shape {shape}") from error
            # Outside the handler, whose traceback holds the failed call's GPU memory.
            if len(clouds) == 1:
                self.notices.append("The GPU ran out of memory, so the model now runs on the CPU.")
                self._set_device(torch.device("cpu"))
                return self.run_batch(clouds, one_hot, seed)
            self.notices.append("The GPU ran out of memory, so batches are now smaller.")
            self._batch_size = middle = len(clouds) // 2
            first, second = (
                self.run_batch(clouds[half], None if one_hot is None else one_hot[half], seed)
                for half in (slice(middle), slice(middle, None))
            )
            embeddings = None if first[1] is None else np.concatenate([first[1], second[1]])
            return np.concatenate([first[0], second[0]]), embeddings

    def _set_device(self, device: torch.device) -> None:
        self._input_device = device
        for module in self.modules:
            module.to(device)

    def _forward(
        self, clouds: np.ndarray, one_hot: np.ndarray | None, seed: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        device = self.device
        arrays = [clouds.mT if self._channels_first else clouds, *([] if one_hot is None else [one_hot])]
        # Contiguous, since many networks call `view` on their input.
        inputs = [torch.from_numpy(np.ascontiguousarray(array)).to(device) for array in arrays]
        generators = [torch.default_generator]
        if device.type == "cuda":
            generators.append(torch.cuda.default_generators[device.index or 0])
        original_states = [generator.get_state() for generator in generators]
        seeded_states = [generator.manual_seed(seed).get_state() for generator in generators]
        recording = self._recorder.record(*clouds.shape[:2])
        try:
            with torch.no_grad(), torch_inspection.use_eval_mode(self.modules), recording:
                output = self.network(*inputs)
            states = [generator.get_state() for generator in generators]
            if not all(map(torch.equal, states, seeded_states, strict=True)):
                self._is_stochastic = True
            elif self._is_stochastic is None:
                self._is_stochastic = False
        finally:
            for generator, state in zip(generators, original_states, strict=True):
                generator.set_state(state)
        embeddings = self._recorder.pop_embeddings()
        return _to_numpy(_select_scores(output)), None if embeddings is None else _to_numpy(embeddings)


def _select_scores(output: Any) -> Any:
    """The scores among a network's outputs: the first item of a sequence, or the entry `logits`."""
    if isinstance(output, Mapping) and "logits" in output:
        return output["logits"]
    if isinstance(output, tuple | list) and output and isinstance(output[0], torch.Tensor | np.ndarray):
        return output[0]
    if isinstance(output, torch.Tensor | np.ndarray):
        return output
    raise ModelError(f"the network returned {type(output).__name__}; expected a tensor of logits")


def _to_numpy(values: torch.Tensor | np.ndarray) -> np.ndarray:
    """A float32 copy: the network may reuse its output buffer."""
    if isinstance(values, torch.Tensor):
        values = values.detach().float().cpu().numpy()
    return np.array(values, np.float32)
