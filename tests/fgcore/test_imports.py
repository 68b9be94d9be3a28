"""Names that work after a bare `import fgcore`, and an import order that is safe across threads."""

import ast
import subprocess
import sys
from pathlib import Path

import fgcore

# Their __init__ imports submodules, so it deadlocks with a thread that starts from a submodule.
EAGER_PACKAGES = ("numba", "trimesh", "laspy")


def test_documented_submodules_need_no_import_of_their_own():
    script = (
        "import fgcore; fgcore.errors.AmbiguousColumnsError;"
        "print(fgcore.datasets.bundled_samples().name, end=' ');"
        "print(fgcore.model_info.read_model_info('modelnet10').recipe)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert process.stdout == "samples elastic\n", process.stderr


def test_packages_are_imported_before_their_submodules():
    violations = []
    for path in Path(fgcore.__file__).parent.rglob("*.py"):
        imports = []
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imports += [(node.lineno, alias.name) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                imports.append((node.lineno, node.module))
        for package in EAGER_PACKAGES:
            names = [name for _, name in sorted(imports) if name.partition(".")[0] == package]
            if names and names[0] != package:
                violations.append((path.name, names[0]))
    assert violations == []
