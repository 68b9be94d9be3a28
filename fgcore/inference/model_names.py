"""What a model's name refers to. Nothing here executes a user's code or reads weights."""

import ast
import re
import zlib
from pathlib import Path

from fgcore.errors import InputError
from fgcore.inference.dependencies import get_file_state, list_changed_dependencies
from fgcore.inference.errors import ForeignCheckpointError
from fgcore.system.terminal import escape_control_characters

CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt", ".t7", ".pkl", ".tar", ".onnx")
_PYTHON_MODEL = re.compile(r"(.+\.py)(?::([^:/\\]*))?", re.IGNORECASE | re.DOTALL)
_CHECKPOINT_MESSAGE = """\
{path}: a checkpoint does not describe its network's code and inputs, so it is not loaded directly.
Write a file such as my_model.py, and use the model my_model.py:load

import fgcore, {library}
def load():
    {construction}
    {loading}
    return fgcore.wrap_model(network, CLASS_NAMES, points=1024, up="y", channels_first=True)"""


def is_python_model(name: str | Path) -> bool:
    """Whether `name` is `FILE.py:FUNCTION` or `FILE.py`, which `load_model` would execute."""
    return _PYTHON_MODEL.fullmatch(str(name)) is not None


def split_python_model(name: str | Path) -> tuple[Path, str]:
    """The file and the function name of a Python model. The latter is empty for a bare `FILE.py`."""
    if (match := _PYTHON_MODEL.fullmatch(str(name))) is None:
        raise InputError(f"{name}: expected FILE.py:FUNCTION")
    return Path(match[1]).expanduser(), match[2] or ""


def parse_python_file(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except SyntaxError as error:
        raise InputError(f"{path}: SyntaxError in line {error.lineno}: {error.msg}") from error


def list_model_functions(path: Path) -> list[str]:
    """The public top-level functions of a Python file that can be called without arguments."""
    return [
        node.name
        for node in parse_python_file(path).body
        if isinstance(node, ast.FunctionDef)
        and not node.name.startswith("_")
        and len(node.args.posonlyargs + node.args.args) == len(node.args.defaults)
        and all(node.args.kw_defaults)
    ]


def get_model_stamp(name: str | Path) -> int:
    """A number that changes when the model's file does, from file metadata alone.

    For a Python model it also covers the modules and weights that `load_model` has read in this process.
    """
    if not is_python_model(name):
        return zlib.crc32(ascii(get_file_state(Path(name))).encode())
    path = split_python_model(name)[0].absolute()
    return zlib.crc32(ascii((get_file_state(path), list_changed_dependencies(path))).encode())


def refuse_foreign_file(name: str | Path) -> None:
    """Raise InputError, with what to do instead, for another framework's checkpoint or for predictions."""
    path = Path(name)
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".npz"):
        raise InputError(f"{path}: this is not a model file; open saved predictions with --predictions")
    if suffix not in CHECKPOINT_SUFFIXES or _is_safetensors(path):
        return
    if suffix == ".onnx":
        library, construction = "onnxruntime", f"session = onnxruntime.InferenceSession({str(path)!r})"
        loading = "network = lambda x: session.run(None, {session.get_inputs()[0].name: x.numpy()})"
    else:
        library, construction = "torch", "network = MyNetwork()"
        loading = f'network.load_state_dict(torch.load({str(path)!r}, map_location="cpu"))'
    name = escape_control_characters(str(path))
    raise ForeignCheckpointError(
        _CHECKPOINT_MESSAGE.format(path=name, library=library, construction=construction, loading=loading)
    )


def _is_safetensors(path: Path) -> bool:
    """`fgcore train -o` accepts any suffix. A safetensors file has its JSON header at offset 8."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(10)[8:] == b'{"'
