import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

import fgcore

SOURCE = "from fgcore.system.jit import compile_kernel\n@compile_kernel()\ndef add(a, b): return a + b\n"


@pytest.fixture
def run_kernel(tmp_path, monkeypatch):
    """Import the kernel anew, call it, and return whether it came from the disk cache."""
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    (tmp_path / "cached_kernel.py").write_text(SOURCE)

    def import_and_call():
        spec = importlib.util.spec_from_file_location("cached_kernel", tmp_path / "cached_kernel.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, spec.name, module)
        spec.loader.exec_module(module)
        assert module.add(2, 3) == 5
        return bool(module.add.stats.cache_hits)

    return import_and_call


def overwrite_machine_code(data):
    start = data.index(b"\x7fELF") + 64 if b"\x7fELF" in data else len(data) // 2
    return data[:start] + b"\xcc" * 64 + data[start + 64 :]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("corrupt", [lambda data: b"", lambda data: data[:40], overwrite_machine_code])
def test_a_corrupt_cache_file_is_replaced(tmp_path, run_kernel, pattern, corrupt):
    assert not run_kernel()
    [path] = tmp_path.rglob(pattern)
    path.write_bytes(corrupt(path.read_bytes()))
    assert [run_kernel(), run_kernel()] == [False, True]


@pytest.mark.parametrize("method", ["_CacheLocator.ensure_cache_path", "IndexDataCacheFile._open_for_write"])
def test_a_kernel_runs_without_a_writable_cache(run_kernel, monkeypatch, method):
    def raise_read_only(*arguments):
        raise PermissionError("Read-only file system")

    monkeypatch.setattr(f"numba.core.caching.{method}", raise_read_only)
    assert [run_kernel(), run_kernel()] == [False, False]


def test_compiling_imports_scipy_linalg_package_first_and_a_cache_hit_not_at_all(tmp_path):
    (tmp_path / "cached_kernel.py").write_text(SOURCE)
    script = (
        "import sys; names = []\n"
        "sys.addaudithook(lambda event, arguments: event == 'import' and names.append(arguments[0]))\n"
        "sys.path.append(sys.argv[1]); import cached_kernel; cached_kernel.add(2, 3)\n"
        "print([name for name in names if name.startswith('scipy.linalg')][:1])"
    )
    command = [sys.executable, "-c", script, tmp_path]
    assert [subprocess.check_output(command, text=True) for _ in range(2)] == ["['scipy.linalg']\n", "[]\n"]


def test_no_kernel_uses_the_unguarded_numba_cache():
    sources = Path(fgcore.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "cache=True" in path.read_text("utf-8")] == ["jit.py"]
