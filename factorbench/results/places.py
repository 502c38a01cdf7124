"""Where a stored run's files are now. Its folder may have been moved or copied since, with the project or alone."""

import os
from pathlib import Path
from typing import Any

from factorbench.results.files import read_json


def experiment_file(host_folder: Path) -> Path:
    """It may be gone."""
    run = host_folder.resolve().parent
    noted = read_json(run / "experiment.json").get("file")
    # Version 0.1 noted only the folder. Results are beside the inventory by default, and so is vars.yml.
    from_here = Path(os.path.normpath(run / (noted or "../../../vars.yml")))
    as_it_was = Path(read_json(host_folder / "experiment.json").get("folder", ""), from_here.name)
    has_moved = from_here.is_file() and (noted or not as_it_was.parent.is_dir())
    return from_here if has_moved else as_it_was


def with_files_found(values: Any, host_folder: Path) -> Any:
    """A dump of the run's experiment or controls, with each Path as the text of its present place."""
    then = read_json(host_folder / "experiment.json").get("folder", "/")
    now, copies = experiment_file(host_folder).parent, host_folder / "settings"

    def found(path: Path) -> Path:
        moved = Path(os.path.normpath(now / os.path.relpath(path, then)))
        templates = [copy for copy in copies.glob("**/templates/*") if path.name in (copy.name, _original(copy))]
        kept = [copies / "files" / path.name, *templates]
        # What was outside the project's folder is more likely to have stayed.
        places = [moved, path] if path.is_relative_to(then) else [path, moved]
        return next(filter(Path.exists, [*places, *kept]), path)

    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: walk(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [walk(part) for part in value]
        return str(found(value)) if isinstance(value, Path) else value

    return walk(values)


def _original(template_copy: Path) -> str:
    """A copy's name begins with its number."""
    return template_copy.name.partition("-")[2]
