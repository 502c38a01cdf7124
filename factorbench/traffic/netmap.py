"""What the generators that send through netmap have in common."""

ADVICE = (
    "netmap has no Debian package. Build and install it on the generator as its own instructions say: "
    "https://github.com/luigirizzo/netmap/blob/master/LINUX/README.md"
)

MODULE_CHECK = {"netmap": ("sh", "-c", "ls /dev/netmap 2>/dev/null || modinfo --filename netmap")}
"""Succeeds where the module is loaded or can be. It has no version to print."""

# netmap's README for Linux lists these offloads: netmap bypasses the stack that would prepare frames for them.
_OFFLOADS = ("gso", "tso", "gro", "lro", "rxvlan", "tx", "rx")

PREPARATION = (("module", "netmap", "loaded"), *(("ethtool", f"features.{name}", "off") for name in _OFFLOADS))
