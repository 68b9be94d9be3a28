import sys

import numpy as np
import pytest
import safetensors.torch
import torch

from fgcore import InputError, load_model
from fgcore.inference.model_names import (
    get_model_stamp,
    is_python_model,
    list_model_functions,
    split_python_model,
)

CLOUD = np.random.default_rng(0).random((32, 3))
NETWORK_SOURCE = """
import torch
class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = torch.nn.Parameter(torch.zeros(2))
    def forward(self, points):
        return +self.bias.expand(len(points), 2)
"""
SCRIPT_SOURCE = """
from pathlib import Path
import fgcore, safetensors.torch, torch
from layers.network import Network
def load():
    network = Network()
    network.load_state_dict({reader}(Path(__file__).parent / {weights!r}))
    return fgcore.wrap_model(network, ["low", "high"], points=32)
"""


def write_project(directory, weights="runs/best.pth", reader="torch.load"):
    (directory / "layers").mkdir(parents=True)
    (directory / "runs").mkdir()
    (directory / "layers" / "network.py").write_text(NETWORK_SOURCE)
    (directory / "my model.py").write_text(SCRIPT_SOURCE.format(reader=reader, weights=weights))
    write_weights(directory / weights, [0.0, 1.0])
    return f"{directory / 'my model.py'}:load"


def write_weights(path, bias):
    save = torch.save if path.suffix == ".pth" else safetensors.torch.save_file
    save({"bias": torch.tensor(bias)}, path)


def test_names_are_recognized_without_executing_the_file(tmp_path):
    script = tmp_path / "model.py"
    script.write_text("raise SystemExit\ndef load(path='x'): ...\ndef train(epochs): ...\ndef _helper(): ...")
    assert is_python_model(f"{script}:load") and is_python_model(script)
    assert not is_python_model("modelnet10") and not is_python_model("a.py/model.safetensors")
    assert split_python_model(r"C:\models\net.py:load")[1] == "load"
    assert list_model_functions(script) == ["load"]
    with pytest.raises(InputError, match=r"model\.py:load"):
        load_model(script)


@pytest.mark.parametrize(
    ("weights", "reader"),
    [("runs/best.pth", "torch.load"), ("runs/best.safetensors", "safetensors.torch.load_file")],
)
def test_changed_weights_or_imported_code_change_the_stamp_and_the_model(tmp_path, weights, reader):
    name = write_project(tmp_path, weights, reader)
    stamps, models = [get_model_stamp(name)], [load_model(name)]
    assert get_model_stamp(name) == stamps[0]
    assert load_model(name).fingerprint == models[0].fingerprint
    assert models[0].info.cacheable and models[0].name == "my model.py:load"
    write_weights(tmp_path / weights, [1.0, 0.0])
    stamps.append(get_model_stamp(name))
    models.append(load_model(name))
    (tmp_path / "layers" / "network.py").write_text(NETWORK_SOURCE.replace("+self", "-self"))
    stamps.append(get_model_stamp(name))
    models.append(load_model(name))
    assert [model.predict(CLOUD).label for model in models] == ["high", "low", "high"]
    assert len(set(stamps)) == len({model.fingerprint for model in models}) == 3


def test_two_projects_may_use_the_same_module_names(tmp_path):
    first, second = write_project(tmp_path / "a"), write_project(tmp_path / "b")
    (tmp_path / "b" / "layers" / "network.py").write_text(NETWORK_SOURCE.replace("+self", "-self"))
    assert [load_model(name).predict(CLOUD).label for name in (first, second)] == ["high", "low"]
    assert str(tmp_path / "a") not in sys.path


def test_repairing_an_imported_module_changes_the_stamp(tmp_path):
    name = write_project(tmp_path)
    (tmp_path / "layers" / "network.py").write_text("\nraise ValueError('unfinished')")
    with pytest.raises(InputError, match=r"ValueError: unfinished \(.*network.py, line 2\)"):
        load_model(name)
    stamp = get_model_stamp(name)
    (tmp_path / "layers" / "network.py").write_text(NETWORK_SOURCE)
    assert get_model_stamp(name) != stamp
    assert load_model(name).predict(CLOUD).label == "high"


def test_a_callable_without_modules_is_never_cached(tmp_path):
    script = tmp_path / "rule.py"
    script.write_text("import fgcore\ndef load(): return fgcore.wrap_model(lambda x: x.amax(1), [*'xyz'])")
    first, second = load_model(f"{script}:load"), load_model(f"{script}:load")
    assert not first.info.cacheable and first.fingerprint != second.fingerprint


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def load(:", "SyntaxError in line 1"),
        ("def build(): ...", "no function 'load'; its functions: build"),
        ("def load(): return 3", "returned int; it must return fgcore.wrap_model"),
        ("import sys; sys.exit(2)", "SystemExit: 2"),
        ("import missing_module", "ModuleNotFoundError"),
    ],
)
def test_faulty_files_name_the_cause(tmp_path, source, message):
    (tmp_path / "model.py").write_text(source)
    with pytest.raises(InputError, match=message):
        load_model(f"{tmp_path / 'model.py'}:load")


def test_the_message_for_a_checkpoint_is_a_working_model_file(tmp_path):
    write_weights(tmp_path / "best.pth", [0.0, 1.0])
    with pytest.raises(InputError) as raised:
        load_model(tmp_path / "best.pth")
    example = str(raised.value).split("\n\n")[1]
    assert len(example.splitlines()) == 5
    definitions = f"{NETWORK_SOURCE}MyNetwork, CLASS_NAMES = Network, ['low', 'high']\n"
    (tmp_path / "my_model.py").write_text(definitions + example)
    assert load_model(f"{tmp_path / 'my_model.py'}:load").predict(CLOUD).label == "high"
