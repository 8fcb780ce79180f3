"""Run a command on each image of a folder."""

import copy
import hashlib
import json
import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ...base.parallel import spread
from ...io import files
from ...io.formats import on_disk, stem
from ...measure.objects import objects
from .. import options as shared
from . import layers

COMMANDS = ("em", "all", "edit", "propagate", "layers", "regions", "shapes")
_OVERLAY_SIDE = 2048


def add_arguments(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"{__package__}.{name}")
        text = (
            f"{module.__doc__} Here IMAGE and OUT are folders. An option that names a folder "
            "gives each image the file there with the same name, whatever its ending."
        )
        command = commands.add_parser(name, help=module.__doc__, description=text)
        module.add_arguments(command)
        if name == "layers":
            layers.add_study_arguments(command)
        if "--scheduler" not in command.format_usage():
            shared.add_scheduler(command)


def run(options: Namespace) -> int:
    import pandas as pd

    jobs = _jobs(options)
    tables, studied, failures = [], [], 0
    groups = layers.groups_of(options, [job.image for job in jobs])
    for folder in ("labels", "overlays", ".done"):
        (options.output / folder).mkdir(parents=True, exist_ok=True)
    with (
        spread(_attempt, options.scheduler, 1) as each,
        shared.progress_bar(options, "image") as bar,
    ):
        bar(0, len(jobs))
        for done, (job, outcome) in enumerate(zip(jobs, each(jobs), strict=True), 1):
            if isinstance(outcome, str):
                failures += 1
                print(f"\n{job.image.name} failed: {outcome}", file=sys.stderr)
            else:
                tables.append(pd.DataFrame({"file": job.image.name} | outcome["table"]))
                studied += [{"file": job.image.name} | one for one in outcome.get("study", [])]
            bar(done, len(jobs))
    table = pd.concat(tables) if tables else pd.DataFrame(columns=["file", "id"])
    files.write_table(options.output / "objects.csv", table)
    if options.command == "layers":
        layers.write_study(options.output, studied, groups)
    print(f"{len(tables)} of {len(jobs)} images are done, in {options.output}.", file=sys.stderr)
    return int(failures > 0)


def _jobs(options: Namespace) -> list[Namespace]:
    """The command's own options for each image. A job that cannot be made has a `fault`."""
    if not options.image.is_dir() or not (images := files.listed(options.image)):
        raise ValueError(f"{options.image} is no folder of images.")
    paths = {name: value for name, value in vars(options).items() if isinstance(value, Path)}
    out = paths.pop("output").resolve()
    if extra := paths.keys() & shared.EXTRA_OUTPUTS:
        raise ValueError(f"--{extra.pop()} names one file, so it cannot be used in a batch.")
    for given in map(Path.resolve, paths.values()):
        if out.is_relative_to(given) or given.is_relative_to(out / "labels"):
            raise ValueError(f"{out} would mix with the input {given}. Choose another folder.")
    if out.is_dir() and any(out.iterdir()) and not (out / ".done").is_dir():
        raise ValueError(f"{out} holds other files. Choose a new folder.")
    del paths["image"]
    by_stem: dict[str, dict[str, list[Path]]] = {}
    for name, folder in paths.items() | {("image", options.image)}:
        if name != "settings" and folder.is_dir() and folder.suffix != ".zarr":
            for path in files.listed(folder, lists_too=name != "image"):
                by_stem.setdefault(name, {}).setdefault(stem(path), []).append(path)
            by_stem.setdefault(name, {})

    jobs = []
    for image in images:
        job = Namespace(**vars(options) | {name: path.resolve() for name, path in paths.items()})
        if templates := getattr(options, "templates", None):
            job.templates = [path.resolve() for path in templates]
        job.image, job.output, job.fault = image, out / "labels" / f"{stem(image)}.tif", None
        job.quiet, job.scheduler = True, None
        for name, found in by_stem.items():
            matches = found.get(stem(image), [])
            if len(matches) == 1:
                setattr(job, name, matches[0])
            else:
                where = getattr(options, name)
                job.fault = f"{where} has {len(matches)} files named {stem(image)}, not 1."
        jobs.append(job)
    return jobs


def _attempt(job: Namespace) -> dict[str, Any] | str:
    """The image's part of the table, or what went wrong. Finished work is not done again."""
    try:
        return job.fault or _resumed(copy.copy(job))
    except Exception as error:  # one bad file must not end the batch
        return str(error) or type(error).__name__


def _resumed(job: Namespace) -> dict[str, Any]:
    out, name = job.output.parents[1], job.output.stem
    note, overlay = out / ".done" / f"{name}.json", out / "overlays" / f"{name}.png"
    signature = _signature(job)
    earlier = json.loads(note.read_bytes()) if note.exists() else {}
    if earlier.get("signature") == signature and job.output.exists() and overlay.exists():
        return earlier
    note.unlink(missing_ok=True)
    import_module(f"{__package__}.{job.command}").run(job)

    image = shared.input_image(job)
    labels = files.open_labels(job.output, files.Layout(image.grid)).array
    found = objects(labels, image.array, image.geometry, channel_axis=image.channel_axis)
    _write_overlay(overlay, image, labels, found)
    outcome = {"signature": signature, "table": found.to_dict("list")}
    if job.command == "layers":
        outcome["study"] = [layers.study_entry(job, labels)]
    with files.replacing(note) as partial:
        partial.write_text(json.dumps(outcome))
    return outcome


def _signature(job: Namespace) -> str:
    """Changes with any option, and with the size or the time of any input."""
    parts: list[Any] = sorted((k, repr(v)) for k, v in vars(job).items() if not callable(v))
    for name, value in sorted(vars(job).items()):
        for path in value if isinstance(value, list) else [value]:
            if isinstance(path, Path) and name != "output":
                entries = (on_disk(path), *sorted(path.rglob("*")))
                stats = [entry.stat() for entry in entries if entry.is_file()]
                parts += [(stat.st_size, stat.st_mtime_ns) for stat in stats]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _write_overlay(path: Path, image: files.FileImage, labels: Any, found: Any) -> None:
    """Of a stack, the middle slice of the largest object."""
    index: tuple[Any, ...] = (slice(None, None, -(-max(labels.shape[-2:]) // _OVERLAY_SIDE)),) * 2
    if len(labels.shape) == 3:
        largest = found.nlargest(1, "pixels").filter(["t", "first z", "last z"]).to_numpy()
        index = (int(largest.mean()) if largest.size else 0, *index)
    grey = np.asarray(image.array[index])
    files.write_overlay(path, grey.mean(axis=-1) if grey.ndim == 3 else grey, labels[index])
