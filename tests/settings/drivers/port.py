"""A port with a board's driver, behind an `ethtool` that is first on the PATH."""

import json
import sys

from settings.drivers import ethtool


class Port:
    def __init__(self, folder, driver, **registers):
        self.file = folder / "port.json"
        self.as_found = ethtool.DRIVERS[driver].AT_BOOT | registers
        self.file.write_text(json.dumps({"driver": driver, "registers": self.as_found, "asked": []}))
        self.programs = folder / "bin"
        self.programs.mkdir(exist_ok=True)
        self._install("ethtool", f'exec {sys.executable} -IS {ethtool.__file__} {self.file} "$@"')

    def _install(self, name, line):
        program = self.programs / name
        program.write_text(f"#!/bin/sh\n{line}\n")
        program.chmod(0o755)
        return program

    def plug_into(self, project, host):
        shell = self._install("shell", f'PATH={self.programs}:$PATH exec /bin/sh "$@"')
        project.set_host_variables(**{host: {"ansible_shell_executable": str(shell)}})

    @property
    def registers(self):
        return json.loads(self.file.read_text())["registers"]

    @property
    def asked(self):
        return json.loads(self.file.read_text())["asked"]
