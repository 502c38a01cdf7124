"""The QEMU guest: a sensor with a kernel of its own, so that global sysctls, cgroup v2 and reboots are real."""

import hashlib
import logging
import platform
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from factorbench.errors import FactorbenchError
from factorbench.lab import network, ssh
from factorbench.lab.layout import GUEST, GUEST_LINK, GUEST_MANAGEMENT, Layout
from factorbench.lab.programs import require, run

CACHE = Path("/var/cache/factorbench")
PACKAGES = {"qemu-system-x86_64": "qemu-system-x86", "qemu-img": "qemu-utils", "nc": "netcat-openbsd"}
_BUILD_PACKAGES = {"mmdebstrap": "mmdebstrap", "mke2fs": "e2fsprogs", "apt-get": "apt"}
_RECIPE = Path(__file__).with_name("image")
_BOOT_PATIENCE_S = 600
_KVM_PATIENCE_S = 6
_SYSTEMD_SUITE = "trixie"  # Debian 13, on which Raspberry Pi OS is built.

# Each spares time under emulation: self-tests, mitigations, the check of the timer and page clearing.
# With `norandmaps` a program lies at the same address each time, so QEMU need not translate it again.
_KERNEL_OPTIONS = (
    "console=ttyS0 quiet panic=1 cryptomgr.notests mitigations=off no_timer_check tsc=reliable "
    "init_on_alloc=0 audit=0 apparmor=0 selinux=0 norandmaps nowatchdog module_blacklist=lpc_ich"
)

_log = logging.getLogger(__name__)


def cached_image(systemd: bool) -> Path:
    """The folder of the guest's kernel and disk, built on first use and again when the recipe changes."""
    recipe = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_RECIPE.glob("*.bash"))))
    image = CACHE / f"{'systemd' if systemd else 'guest'}-{recipe.hexdigest()[:12]}"
    if not image.exists():
        _build(image, systemd)
    return image


def start(layout: Layout, image: Path) -> None:
    """Boot from a fresh overlay, and return when SSH answers."""
    folder = layout.state_dir(GUEST)
    folder.mkdir(mode=0o700)
    disk, console, links = folder / "disk.qcow2", folder / "console.log", folder / "links"
    run("qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", image / "root.ext4", disk)
    wires = (GUEST_LINK, GUEST_MANAGEMENT)
    links.write_text("".join(f"{w.far.mac} {w.far.address} {w.near.mac} {w.near.address}\n" for w in wires))
    handed_in = (links, ssh.host_key(layout), ssh.client_key(layout).with_suffix(".pub"))
    # The demo's rates suit the emulator, so its guest stays on that.
    accelerator = "kvm" if layout.systemd and kvm_runs(image, folder / "kvm.log") else "tcg"
    drive = f"file={disk},if=virtio,cache=unsafe"
    if layout.disk_mb_per_s is not None:
        drive += f",throttling.bps-write={round(layout.disk_mb_per_s * 1e6)}"
    options = [
        ("-append", _KERNEL_OPTIONS if layout.systemd else f"{_KERNEL_OPTIONS} ipv6.disable=1"),
        ("-drive", drive),
        # Merged, many writes would pass the limit as one.
        ("-global", "virtio-blk-device.request-merging=off"),
        ("-netdev", f"tap,id=capture,ifname={network.guest_tap(layout)},script=no,downscript=no"),
        ("-device", f"e1000e,netdev=capture,mac={GUEST_LINK.far.mac},romfile="),
        ("-netdev", f"tap,id=ssh,ifname={GUEST_MANAGEMENT.near.interface},script=no,downscript=no"),
        ("-device", f"virtio-net-pci,netdev=ssh,mac={GUEST_MANAGEMENT.far.mac},romfile="),
        *(("-fw_cfg", f"name=opt/factorbench/{path.name},file={path}") for path in handed_in),
    ]
    words = [word for option in options for word in option]
    run("ip", "netns", "exec", network.last_hop(layout), *_machine(image, accelerator, console), "-daemonize", *words)
    _await_ssh(layout, console)


def kvm_runs(image: Path, console: Path) -> bool:
    """Whether the guest's kernel gets as far as a first program under KVM.

    In a nested VM, /dev/kvm can open and the guest then spins, so QEMU's own fallback is not enough.
    """
    greeting = "the guest runs"
    # When its first program ends the kernel panics and reboots, which ends QEMU.
    options = f"{_KERNEL_OPTIONS} panic=-1 rdinit=/busybox -- echo {greeting}"
    deadline = ("timeout", "--foreground", "--signal=KILL", str(_KVM_PATIENCE_S))
    with suppress(FactorbenchError):
        run(*deadline, *_machine(image, "kvm", console), "-no-reboot", "-append", options)
        if greeting in console.read_text(errors="replace").splitlines():
            return True
    _log.warning("lab up: KVM does not run the guest on this machine, so it is emulated, which is slower.")
    return False


def _machine(image: Path, accelerator: str, console: Path) -> list[str]:
    """The command for the guest without its disk and its ports."""
    return [
        *("qemu-system-x86_64", "-nodefaults"),
        *("-machine", f"q35,accel={accelerator},sata=off,smbus=off,i8042=off"),
        *("-cpu", "Nehalem,+rdrand"),  # Without a source of randomness, sshd waits for entropy.
        *("-smp", "2"),  # RPS and RFS need a second core.
        *("-m", "1024"),
        *("-display", "none"),
        *("-serial", f"file:{console}"),
        *("-kernel", str(image / "vmlinux")),
        *("-initrd", str(image / "initrd")),
    ]


def _await_ssh(layout: Layout, console: Path) -> None:
    deadline = time.monotonic() + _BOOT_PATIENCE_S
    while time.monotonic() < deadline and network.is_intact(layout):
        try:
            run("ssh", "-F", layout.ssh_config, "-o", "ControlPath=none", "-o", "ConnectTimeout=10", GUEST, "true")
        except FactorbenchError:
            time.sleep(0.3)
        else:
            return
    ending = "\n".join(console.read_text(errors="replace").splitlines()[-15:])
    raise FactorbenchError(
        f"lab up: the guest did not come up. Remove {CACHE} to have it built anew. Its console ends:\n{ending}"
    )


def _build(image: Path, systemd: bool) -> None:
    require(_BUILD_PACKAGES)
    suite = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian", f"Codename: {suite}").split()
    if not mirrors or platform.machine() != "x86_64":
        raise FactorbenchError(
            "lab up: the guest is built on Debian for x86-64, from the mirror that apt uses. "
            "On such a machine, run apt-get update first."
        )
    _log.warning("lab up: building the guest in %s. This takes a few minutes, once.", image)
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="building-", dir=CACHE) as scratch:
        built = Path(scratch, "image")
        built.mkdir()
        # In namespaces of its own, so that an interrupted build leaves neither a mount nor a process.
        isolated = ("unshare", "--mount", "--pid", "--mount-proc", "--kill-child")
        system = ("systemd", _SYSTEMD_SUITE) if systemd else ("busybox", suite)
        run(*isolated, "bash", _RECIPE / "build.bash", built, *system, mirrors[0])
        if not image.exists():  # Another lab may have built it meanwhile.
            built.rename(image)
