"""ethtool on the port of a board, as its driver's source has it: ethtool.py STATE_FILE ARGUMENT...

The state is JSON: the driver's name, what its registers hold, and each change that was asked for. Features and
statistics go to the real ethtool. As in the kernel, a change reads all values of its group, and hands them to the
driver with the new ones laid over them.
"""

import json
import math
import os
import sys

REAL = "/usr/sbin/ethtool"
GIGABIT_EEE = 0x28


class Invalid(Exception):
    """The driver returns EINVAL."""


class Driver:
    """`get_GROUP` and `set_GROUP` are the driver's ethtool operations. `AT_BOOT` is what its registers start with."""

    def __init__(self, registers):
        self.registers = registers

    def read(self, *names):
        return {name: self.registers[name] for name in names}


class FlowControl(Driver):
    def get_pause(self):
        return self.registers["pause"]

    def set_pause(self, wanted):
        self.registers["pause"] = wanted


class Eee(Driver):
    """As phylib does it: off clears the advertisement, and on with none advertises every mode."""

    def get_eee(self):
        return self.registers["eee"]

    def set_eee(self, wanted):
        advertised = (wanted["advertise"] or GIGABIT_EEE) if wanted["eee"] == "on" else 0
        self.registers["eee"] = wanted | {"advertise": advertised}


PAUSING = {"pause": {"autoneg": "on", "rx": "on", "tx": "on"}}
SAVING = {"eee": {"eee": "on", "tx-lpi": "on", "advertise": GIGABIT_EEE}}


class Lan78xx(FlowControl, Eee):
    """Pi 3B+, drivers/net/usb/lan78xx.c in Linux 6.12. It has no ring, channels or coalescing to set."""

    AT_BOOT = PAUSING | SAVING


class Bcmgenet(FlowControl, Eee):
    """Pi 4, bcmgenet.c in Linux 6.12, here with a delay of 50 us. The delay is kept in steps of 8.192 us."""

    AT_BOOT = PAUSING | SAVING | {"steps": 7, "rx-frames": 1, "tx-frames": 1, "adaptive-rx": "off"}

    def get_coalesce(self):
        return {"rx-usecs": self.registers["steps"] * 8192 // 1000} | self.read("rx-frames", "tx-frames", "adaptive-rx")

    def set_coalesce(self, wanted):
        usecs = wanted.pop("rx-usecs")
        if not 0 < wanted["tx-frames"] <= 511 or wanted["rx-frames"] > 511 or not (usecs or wanted["rx-frames"]):
            raise Invalid
        self.registers |= wanted | {"steps": math.ceil(usecs * 1000 / 8192)}


class Macb(Driver):
    """Pi 5, macb_main.c with Raspberry Pi's patch for interrupt moderation, which counts in steps of 0.8 us."""

    AT_BOOT = {"rx-usecs": 62, "tx-usecs": 62, "rx": 512, "tx": 512}  # noqa: RUF012
    LARGEST_RING = {"rx": 8192, "tx": 4096}  # noqa: RUF012

    def get_coalesce(self):
        return {name: steps * 800 // 1000 for name, steps in self.read("rx-usecs", "tx-usecs").items()}

    def set_coalesce(self, wanted):
        if max(wanted.values()) > 204:
            raise Invalid
        self.registers |= {name: usecs * 1000 // 800 for name, usecs in wanted.items()}

    def get_ring(self):
        return self.read("rx", "tx")

    def set_ring(self, wanted):
        sizes = {name: 2 ** math.ceil(math.log2(max(64, size))) for name, size in wanted.items()}
        if sizes != self.get_ring():
            # It closes and opens the port, which sets the moderation anew.
            self.registers |= self.AT_BOOT | sizes


class Nvethernet(FlowControl, Eee):
    """AGX Orin, nvethernet/ethtool.c in NVIDIA's linux-nv-oot, on a port that is up. Its first values are made up."""

    AT_BOOT = PAUSING | SAVING | {"rx": 1024, "tx": 4096}
    LARGEST_RING = {"rx": 4096, "tx": 4096}  # noqa: RUF012

    def get_coalesce(self):
        return {"rx-usecs": 512, "rx-frames": 32, "tx-usecs": 256, "tx-frames": 16}

    def set_coalesce(self, wanted):
        raise Invalid

    def set_pause(self, wanted):
        if wanted["autoneg"] == "off":
            self.registers["link stopped negotiating"] = True
        super().set_pause(wanted)

    def get_ring(self):
        return self.read("rx", "tx")

    def set_ring(self, wanted):
        if any(size < 64 or size & (size - 1) for size in wanted.values()):
            raise Invalid
        self.registers |= wanted


class R8168(FlowControl, Eee):
    """Orin Nano and NX kits, Realtek's r8168_n.c 8.051.02. It has no coalescing."""

    AT_BOOT = PAUSING | SAVING | {"rx": 256, "tx": 256}
    LARGEST_RING = {"rx": 1024, "tx": 1024}  # noqa: RUF012

    def set_pause(self, wanted):
        both = "on" if "on" in (wanted["rx"], wanted["tx"]) else "off"
        super().set_pause({"autoneg": "on", "rx": both, "tx": both})

    def get_ring(self):
        return self.read("rx", "tx")

    def set_ring(self, wanted):
        self.registers |= {name: max(32, size) for name, size in wanted.items()}

    def set_eee(self, wanted):
        # It advertises what it is given, even if that is nothing.
        self.registers["eee"] = wanted | {"advertise": wanted["advertise"] if wanted["eee"] == "on" else 0}


class Deaf(Lan78xx):
    """No board's: it accepts every change and makes none."""

    def set_pause(self, wanted):
        pass

    def set_eee(self, wanted):
        pass


BOARDS = {driver.__name__.lower(): driver for driver in (Lan78xx, Bcmgenet, Macb, Nvethernet, R8168)}
DRIVERS = BOARDS | {"deaf": Deaf}
SHOWS = {"-a": "pause", "-c": "coalesce", "-g": "ring", "-l": "channels", "-x": "rss", "--show-eee": "eee"}
SETS = {"-A": "pause", "-C": "coalesce", "-G": "ring", "-L": "channels", "-X": "rss", "--set-eee": "eee"}


def shown(driver, group, port):
    """As ethtool 6 prints it."""
    values = getattr(driver, f"get_{group}")()
    if group == "pause":
        return "Pause parameters for {}:\nAutonegotiate:\t{autoneg}\nRX:\t\t{rx}\nTX:\t\t{tx}\n".format(port, **values)
    if group == "ring":
        sizes = "RX:\t\t{rx}\nRX Mini:\tn/a\nRX Jumbo:\tn/a\nTX:\t\t{tx}\n".format
        largest = sizes(**driver.LARGEST_RING)
        return f"Ring parameters for {port}:\nPre-set maximums:\n{largest}Current hardware settings:\n{sizes(**values)}"
    if group == "eee":
        modes = [f"{mode}baseT/Full" for mode, bit in (("100", 3), ("1000", 5)) if values["advertise"] >> bit & 1]
        advertised = "\n\t                            ".join(modes) or "Not reported"
        return (
            f"EEE settings for {port}:\n\tEEE status: {'enabled - active' if values['eee'] == 'on' else 'disabled'}\n"
            f"\tTx LPI: {'0 (us)' if values['tx-lpi'] == 'on' else 'disabled'}\n"
            "\tSupported EEE link modes:  100baseT/Full\n\t                           1000baseT/Full\n"
            f"\tAdvertised EEE link modes:  {advertised}\n\tLink partner advertised EEE link modes:  1000baseT/Full\n"
        )
    lines = (f"{name}: {values.get(name, 'n/a')}\n" for name in ("rx-usecs", "rx-frames", "tx-usecs", "tx-frames"))
    return (
        f"Coalesce parameters for {port}:\nAdaptive RX: {values.get('adaptive-rx', 'n/a')}  TX: n/a\n{''.join(lines)}"
    )


def change(driver, group, words):
    present = getattr(driver, f"get_{group}")()
    asked = {name: int(word, 0) if word[0].isdigit() else word for name, word in zip(words[::2], words[1::2])}  # noqa: B905
    too_large = group == "ring" and any(size > driver.LARGEST_RING[name] for name, size in asked.items())
    if too_large or not asked.keys() <= present.keys():
        raise Invalid
    # The kernel does not call the driver for a change to nothing.
    if present | asked != present:
        getattr(driver, f"set_{group}")(present | asked)


def main(file, option, port, *words):
    with open(file) as stored:  # noqa: PTH123  # pathlib would double the time that each call takes.
        state = json.load(stored)
    driver, group = DRIVERS[state["driver"]](state["registers"]), (SHOWS | SETS).get(option)
    if option == "-i":
        print(f"driver: {state['driver']}")
    elif group is None:
        os.execv(REAL, [REAL, option, port, *words])
    elif not hasattr(driver, f"get_{group}"):
        sys.exit("netlink error: Operation not supported")
    elif option in SHOWS:
        print(shown(driver, group, port))
    else:
        try:
            change(driver, group, words)
        except Invalid:
            sys.exit("netlink error: Invalid argument")
        state["asked"].append(" ".join([option, *words]))
        with open(file, "w") as stored:  # noqa: PTH123
            json.dump(state, stored)


if __name__ == "__main__":
    main(*sys.argv[1:])
