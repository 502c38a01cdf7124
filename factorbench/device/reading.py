"""Run a command on a device, or fetch its files, for a workload that is installed there."""

import base64
import io
import shlex
import tarfile
from dataclasses import dataclass
from pathlib import Path

from factorbench.device.agent import Shell
from factorbench.errors import FactorbenchError
from factorbench.jobs import Output

_MOST_KIB = 512 * 1024
_TOO_LARGE = 3
# Unquoted, with no separator set, each pattern is expanded and never split.
_PACK = f"""
IFS= files=()
for pattern; do for file in $pattern; do [[ -f $file ]] && files+=("$file"); done; done
((${{#files[@]}})) || exit 0
(($(du -kcL -- "${{files[@]}}" | tail -n 1 | cut -f 1) <= {_MOST_KIB})) || exit {_TOO_LARGE}
set -o pipefail
tar --create --gzip --absolute-names --dereference --hard-dereference -- "${{files[@]}}" | base64
"""


@dataclass(frozen=True)
class Reading:
    shell: Shell
    seconds: float

    def run(self, *argv: str) -> Output:
        # With no input, Ansible's ssh would ask for a terminal, which changes line ends and mixes the two streams.
        return self.shell(shlex.join(argv), b"\n", as_root=True, seconds=self.seconds)

    def files(self, *patterns: Path) -> dict[Path, bytes]:
        packed, named = self.run("bash", "-c", _PACK, "bash", *map(str, patterns)), ", ".join(map(str, patterns))
        if packed.status == _TOO_LARGE:
            raise FactorbenchError(f"{named}: more than {_MOST_KIB // 1024} MiB, the most that is read of a service.")
        if packed.status:
            raise FactorbenchError(f"{named}: cannot be read on the sensor: {packed.last_words}")
        if not packed.stdout.strip():
            return {}
        with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed.stdout))) as archive:
            members = ((member.name, archive.extractfile(member)) for member in archive)
            return {Path(name): content.read() for name, content in members if content}
