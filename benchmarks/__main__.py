"""`python -m benchmarks` prints one Markdown table."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

import typer

from benchmarks.harness import COLUMNS, Options, UnavailableError, format_table_line
from fgcore.errors import InputError

SECTIONS = {
    "single": "benchmarks.networks:measure_single_shape",
    "batch": "benchmarks.networks:measure_batches",
    "pose": "benchmarks.networks:measure_pose_search",
    "host": "benchmarks.gpu_path:measure_gpu_path",
    "parts": "benchmarks.networks:measure_parts",
    "training": "benchmarks.training:measure_training",
    "voxelize": "benchmarks.pipeline:measure_voxelization",
    "evaluate": "benchmarks.pipeline:measure_evaluation",
    "window": "benchmarks.window:rows",
    "imports": "benchmarks.processes:measure_processes",
    "recipes": "benchmarks.networks:measure_recipes",
    "sizes": "benchmarks.pipeline:measure_cloud_sizes",
    "features": "benchmarks.features:measure_features",
}
# Without these, glibc returns each large tensor to the kernel, and page faults slow the peers threefold.
ALLOCATOR_VARIABLES = {"MALLOC_MMAP_THRESHOLD_": str(2**31 - 1), "MALLOC_TRIM_THRESHOLD_": str(2**32)}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


def main(
    pointnet: Annotated[
        Path | None, typer.Option(help="A checkout of yanx27/Pointnet_Pointnet2_pytorch.")
    ] = None,
    dgcnn: Annotated[Path | None, typer.Option(help="A checkout of antao97/dgcnn.pytorch.")] = None,
    modelnet10: Annotated[
        Path | None, typer.Option(help="ModelNet10's meshes. Default: the samples.")
    ] = None,
    device: Annotated[str, typer.Option(help="cpu or cuda, for every network.")] = "cpu",
    only: Annotated[list[str] | None, typer.Option(help=f"Repeatable: {', '.join(SECTIONS)}.")] = None,
    threads: Annotated[int, typer.Option(min=1, help="For every contender.")] = os.process_cpu_count() or 1,
    rounds: Annotated[int, typer.Option(min=1, help="Timings of each contender.")] = 5,
    quick: Annotated[bool, typer.Option("--quick", help="Small inputs, to see that it runs.")] = False,
) -> None:
    """Time fgviewer and its peers, interleaved, on the same inputs, threads and allocator settings."""
    if unknown := set(only or ()) - set(SECTIONS):
        raise typer.BadParameter(f"{', '.join(unknown)} is not one of {', '.join(SECTIONS)}")
    environment = ALLOCATOR_VARIABLES | dict.fromkeys(THREAD_VARIABLES, str(threads))
    if not environment.items() <= os.environ.items():  # they are only read when a process starts
        command = [sys.executable, "-m", "benchmarks", *sys.argv[1:]]
        sys.exit(subprocess.run(command, env=os.environ | environment).returncode)
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ.update(
            FGVIEWER_CACHE_DIR=f"{temporary_directory}/cache", FGVIEWER_DATA_DIR=f"{temporary_directory}/data"
        )
        options = Options(Path(temporary_directory), pointnet, dgcnn, modelnet10, device, rounds, quick)
        print(
            describe_conditions(options),
            "",
            format_table_line(COLUMNS),
            "|---" * len(COLUMNS) + "|",
            sep="\n",
        )
        for name in only or SECTIONS:
            try:
                for row in resolve_name(SECTIONS[name])(options):
                    print(format_table_line(row.format_cells()), flush=True)
            except (UnavailableError, InputError) as error:
                print(
                    format_table_line([name, *[""] * (len(COLUMNS) - 2), f"not measured: {error}"]),
                    flush=True,
                )


def describe_conditions(options: Options) -> str:
    import torch

    from fgcore.inference.device_report import describe_environment

    hardware = describe_environment()
    if options.device == "cuda" and not torch.cuda.is_available():
        raise typer.BadParameter("CUDA is not available here")
    gpu = f" and {hardware['gpu']}" if options.device != "cpu" else ""
    return (
        f"{hardware['cpu']}{gpu}; torch {hardware['torch']}; rounds: {options.rounds}; "
        f"shapes: {options.modelnet10.name if options.modelnet10 else 'the bundled samples'}"
        f"{'; small inputs only' * options.quick}. Times are medians."
    )


if __name__ == "__main__":
    typer.run(main)
