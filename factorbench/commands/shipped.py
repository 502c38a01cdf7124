"""The files that come with factorbench, in a checkout or in a wheel."""

from pathlib import Path

from factorbench.errors import FactorbenchError

_PACKAGE = Path(__file__).resolve().parents[1]
_IN_WHEEL = _PACKAGE.parent / "ansible_collections/factorbench/bench/playbooks"

PLAYBOOKS = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parent / "playbooks"
COLLECTIONS = _PACKAGE.parent if _IN_WHEEL.is_dir() else PLAYBOOKS / "collections"
INVENTORY = (_PACKAGE / "inventory.yml").resolve()
EXAMPLES = {file.stem: file.resolve() for file in sorted(_PACKAGE.glob("examples/*.yml"))}


def experiment_file(example: str | None) -> Path:
    """With no example named, the tcpdump experiment of vars.yml."""
    if example is None:
        return (_PACKAGE / "vars.yml").resolve()
    if (name := Path(example).stem.lower()) not in EXAMPLES:
        raise FactorbenchError(f"--example: there is no '{example}'. Use one of: {', '.join(EXAMPLES)}.")
    return EXAMPLES[name]
