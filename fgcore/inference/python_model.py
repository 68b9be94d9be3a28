"""Loading `FILE.py:FUNCTION`: executing the user's file, and identifying the model that it returns."""

import ast
import hashlib
import importlib
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from fgcore.errors import InputError
from fgcore.inference.dependencies import (
    get_file_state,
    is_user_file,
    record_opened_files,
    register_dependencies,
)
from fgcore.inference.errors import ModelError, describe_exception
from fgcore.inference.model_names import list_model_functions, parse_python_file, split_python_model
from fgcore.inference.wrapped_model import WrappedModel

_MODULE_NAME = "fgcore_user_model"
_APPLICATION_PACKAGES = ("fgcore", "fgviewer", "fgassets")
# Native libraries read these formats without opening the file through Python.
_NATIVE_WEIGHT_SUFFIXES = (".safetensors", ".onnx", ".pt", ".h5")
_MAX_HASHED_BYTES = 1 << 20  # a larger dependency is identified by its metadata

_load_lock = threading.RLock()
# What the latest load added to `sys.modules` and `sys.path`. It stays until the next load, for lazy imports.
_added_modules: dict[str, Path] = {}
_added_directories: list[str] = []


def load_python_model(name: str, device: str = "auto") -> WrappedModel:
    """Execute the file in `FILE.py:FUNCTION`, with its own modules imported anew, and call the function."""
    path, function_name = split_python_model(name)
    syntax_tree = parse_python_file(path)
    if not function_name:
        example = next(reversed(list_model_functions(path)), "FUNCTION")
        raise InputError(f"{path}: name the function that returns the model, as in {path}:{example}")
    path = path.absolute()
    paths = {path, *_guess_weight_files(path, syntax_tree)}
    with _load_lock:
        try:
            with _use_script_environment(path), record_opened_files(paths):
                model = _call_function(path, syntax_tree, function_name)
        except (Exception, SystemExit) as error:
            raise ModelError(f"{name}: {describe_exception(error)}") from error
        finally:  # also after a failure, so that a repair of any of these files is detected
            paths = {p for p in (*paths, *_added_modules.values()) if is_user_file(p) and not p.is_dir()}
            register_dependencies(path, paths)
    if not isinstance(model, WrappedModel):
        raise ModelError(
            f"{name}: returned {type(model).__name__}; it must return fgcore.wrap_model(network, classes)"
        )
    source_digest = _hash_files(function_name, {path, *paths})
    return model.with_source(f"{path.name}:{function_name}", source_digest, device)


def _call_function(path: Path, syntax_tree: ast.Module, function_name: str) -> object:
    module = sys.modules[_MODULE_NAME] = ModuleType(_MODULE_NAME)
    module.__file__ = str(path)
    exec(compile(syntax_tree, path, "exec"), vars(module))
    if not callable(function := getattr(module, function_name, None)):
        functions = ", ".join(list_model_functions(path)) or "none"
        raise InputError(f"the file has no function {function_name!r}; its functions: {functions}")
    return function()


@contextmanager
def _use_script_environment(path: Path) -> Iterator[None]:
    """Set `sys.path` and `sys.argv` as `python FILE.py` does, after undoing the previous model's imports.

    Repositories share module names such as `model` and `utils`, and an edited module must be read again.
    """
    for name in _added_modules:
        sys.modules.pop(name, None)
    sys.path[:] = [directory for directory in sys.path if directory not in _added_directories]
    importlib.invalidate_caches()
    modules_before, directories_before = set(sys.modules), set(sys.path)
    saved = sys.argv, sys.dont_write_bytecode
    # Bytecode is validated by size and whole seconds, which would miss a quick edit.
    sys.argv, sys.dont_write_bytecode = [str(path)], True
    sys.path.insert(0, str(path.parent))
    try:
        yield
    finally:
        sys.argv, sys.dont_write_bytecode = saved
        _added_directories[:] = [
            directory
            for directory in sys.path
            if directory not in directories_before and is_user_file(Path(directory))
        ]
        _added_modules.clear()
        _added_modules.update(_find_user_modules(set(sys.modules) - modules_before))


def _find_user_modules(names: Iterable[str]) -> Iterator[tuple[str, Path]]:
    """Each pure-Python module outside the installed libraries, with its file or namespace directory."""
    for name in names:
        if name.partition(".")[0] in _APPLICATION_PACKAGES:
            continue
        # Read from `__dict__`: lazy modules import on attribute access.
        if (spec := getattr(sys.modules.get(name), "__dict__", {}).get("__spec__")) is None:
            continue
        if spec.origin is None:
            locations = list(spec.submodule_search_locations or ())
        else:
            locations = [spec.origin] if spec.origin.endswith(".py") else []
        if locations and is_user_file(location := Path(locations[0]).absolute()):
            yield name, location


def _guess_weight_files(path: Path, syntax_tree: ast.Module) -> Iterator[Path]:
    """Weight files that lie beside the script, or that one of its string literals names."""
    candidates = list(path.parent.iterdir())
    for node in ast.walk(syntax_tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            candidates += [Path(node.value).absolute(), path.parent / node.value]
    return (file for file in candidates if file.suffix in _NATIVE_WEIGHT_SUFFIXES and get_file_state(file))


def _hash_files(function_name: str, paths: Iterable[Path]) -> str:
    digest = hashlib.sha256(function_name.encode())
    for path in sorted(paths):
        if path.is_file() and (state := get_file_state(path)):
            is_small = state[1] <= _MAX_HASHED_BYTES
            digest.update(hashlib.sha256(path.read_bytes() if is_small else ascii(state).encode()).digest())
    return digest.hexdigest()
