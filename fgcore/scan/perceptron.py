"""The two small multilayer perceptrons of this package, in NumPy. `tools.scan.train` makes their weights."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file


@dataclass(frozen=True, eq=False)
class Perceptron:
    layers: tuple[tuple[np.ndarray, np.ndarray], ...]  # (inputs, outputs) weights and (outputs,) biases

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """(N, outputs) values for (N, inputs) `features`, with a ReLU between layers."""
        values = features.astype(np.float32, copy=False)
        for weight, bias in self.layers[:-1]:
            values = np.maximum(values @ weight + bias, 0)
        weight, bias = self.layers[-1]
        return values @ weight + bias


def get_weights_path(name: str) -> Path:
    return Path(str(files("fgassets") / "scan" / f"{name}.safetensors"))


@cache
def load_perceptron(name: str) -> Perceptron:
    tensors = load_file(get_weights_path(name))
    indices = range(len(tensors) // 2)
    return Perceptron(tuple((tensors[f"{index}.weight"], tensors[f"{index}.bias"]) for index in indices))


def save_perceptron(name: str, perceptron: Perceptron) -> None:
    tensors: dict[str, np.ndarray] = {}
    for index, (weight, bias) in enumerate(perceptron.layers):
        tensors |= {f"{index}.weight": np.ascontiguousarray(weight), f"{index}.bias": bias}
    save_file(tensors, get_weights_path(name))
    load_perceptron.cache_clear()
