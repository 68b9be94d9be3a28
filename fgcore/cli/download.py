"""`fgcore download`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from fgcore.cli.options import JsonOption
from fgcore.settings import check_choice


def download(
    name: Annotated[str, typer.Argument(help="modelnet10, modelnet40 or shapenetpart.")],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="Output directory. Default: your user data directory."),
    ] = None,
    url: Annotated[str | None, typer.Option(help="A mirror of the same zip archive.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Download a public data set, check it, unpack it and print its path. Run it again to resume."""
    from rich import progress
    from rich.console import Console

    from fgcore.datasets import download as downloads

    check_choice("the data set", name.lower(), tuple(downloads.ARCHIVES))
    archive = downloads.ARCHIVES[name.lower()]
    console = Console(stderr=True)
    console.print(archive.terms, highlight=False)
    columns = (*progress.Progress.get_default_columns(), progress.DownloadColumn())
    with progress.Progress(*columns, console=console, redirect_stdout=False) as bars:
        task_ids: dict[str, progress.TaskID] = {}

        def show_progress(step: str, done: int, total: int) -> None:
            if step not in task_ids:
                task_ids[step] = bars.add_task(step, total=total, completed=done)
            bars.update(task_ids[step], completed=done)

        output_directory = output or downloads.get_default_directory()
        path = downloads.download(replace(archive, url=url or archive.url), output_directory, show_progress)
    print(json.dumps({"name": name.lower(), "path": str(path)}) if as_json else path)
