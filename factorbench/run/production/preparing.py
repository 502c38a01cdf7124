"""The changes of prepare.yml that outlast a run: an SSH key and a board's profile."""

from collections.abc import Sequence
from typing import Any

from factorbench.device import leases
from factorbench.device.agent import SCRIPTS, Lost, Request, Shell, ask_each
from factorbench.errors import FactorbenchError
from factorbench.jobs import TrialFailed
from factorbench.run.teardown.restoring import SILENCE_S

_VERBS = {"key": "authorise_key", "profile": "set_profile", "undo": "undo_prepared"}


def change(shell: Shell, host: str, what: str, words: Sequence[object], root: str, *, as_root: bool) -> dict[str, Any]:
    """`words` are the arguments of the verb in scripts/prepare/lasting.bash."""
    request = Request().add("eval", (SCRIPTS / "prepare/lasting.bash").read_text())
    request.add("use_prepared", root).add(_VERBS[what], *words)
    try:
        reply = ask_each(shell, [request], as_root=as_root, seconds=SILENCE_S + leases.RESTORE_S)[0].checked()
    except Lost as error:
        raise FactorbenchError(f"{host} cannot be reached: {error}") from None
    except TrialFailed as failure:
        raise FactorbenchError(f"{host}: {failure.reason}.") from None
    if troubles := leases.unrestored(reply, host):
        raise FactorbenchError("\n".join(troubles))
    return {"changed": "changed" in reply or "restored" in reply, "note": reply.get("note", "")}
