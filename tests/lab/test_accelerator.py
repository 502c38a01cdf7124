"""The choice between KVM and emulation, with a stand-in for QEMU."""

import pytest

from factorbench.lab import guest, programs

QEMU = """#!/bin/bash
while [[ $1 != -serial ]]; do shift; done
console=${2#file:} options=${*: -1}
"""


@pytest.mark.parametrize(
    ("behaviour", "runs"),
    [
        pytest.param(r'printf "%s\r\nKernel panic\r\n" "${options#*-- echo }" >"$console"', True, id="works"),
        pytest.param(': >"$console"; exec sleep 600', False, id="opens and spins"),
        pytest.param('echo "Command line: $options" >"$console"', False, id="resets before its first program"),
        pytest.param("echo 'Could not access KVM kernel module' >&2; exit 1", False, id="absent"),
    ],
)
def test_kvm_is_used_only_where_it_runs_the_guests_kernel(tmp_path, monkeypatch, behaviour, runs):
    qemu = tmp_path / "qemu-system-x86_64"
    qemu.write_text(QEMU + behaviour)
    qemu.chmod(0o755)
    monkeypatch.setattr(programs, "SYSTEM_PATH", f"{tmp_path}:{programs.SYSTEM_PATH}")
    monkeypatch.setattr(guest, "_KVM_PATIENCE_S", 60 if runs else 0.3)
    assert guest.kvm_runs(tmp_path, tmp_path / "console") == runs
