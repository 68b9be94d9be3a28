"""Time and peak memory by point count: python -m benchmarks.large_files [POINTS...]

Each job runs in a separate process, which isolates its peak memory. Linux only.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs, sample_files

MEASUREMENT_SCRIPT = """
import pathlib, re, sys, time
start = time.process_time()
{statement}
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(f"{{time.process_time() - start:.2f}} s, {{int(peak) / 1000:,.0f}} MB")
"""
READ_STATEMENT = "import fgcore; fgcore.load(sys.argv[1])"
COMMAND_STATEMENT = "from fgcore.cli import build_app; build_app()(standalone_mode=False)"


def measure_script(statement: str, *arguments: str | Path) -> str:
    command = [sys.executable, "-c", MEASUREMENT_SCRIPT.format(statement=statement), *arguments]
    return subprocess.check_output(command, text=True).splitlines()[-1]


def measure_formats(count: int) -> Iterator[tuple[str, str]]:
    points = inputs.sample_chair_points(count)
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        for path in sample_files.write_cloud_files(directory, points):
            yield path.name, measure_script(READ_STATEMENT, path)
        arguments = ("segment", directory / "cloud.las", "--category", "chair", "-o", directory / "parts.csv")
        yield "fgcore segment cloud.las -o parts.csv", measure_script(COMMAND_STATEMENT, *arguments)


def main() -> None:
    counts = [int(argument) for argument in sys.argv[1:]] or [1_000_000, 10_000_000]
    columns = [dict(measure_formats(count)) for count in counts]
    print("| file |", " | ".join(f"{count:,} points" for count in counts), "|")
    print("|---" * (len(counts) + 1) + "|")
    for name in columns[0]:
        print(f"| `{name}` |", " | ".join(column[name] for column in columns), "|")


if __name__ == "__main__":
    main()
