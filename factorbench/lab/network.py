"""Namespaces and the links between them. An idle link carries no packet at all, or the ledger would not add up."""

import json
from pathlib import Path

from factorbench.lab.layout import GENERATOR, GUEST, GUEST_LINK, GUEST_MANAGEMENT, ROUTER, End, Layout, Link
from factorbench.lab.programs import run

NAMESPACES = Path("/run/netns")
SERVICE_ADDRESS = "10.202.0.1"
"""The generator's, as sensors reach it over `add_service_links`."""

# All are per namespace. IPv6 announces itself on every new link, and br_netfilter drops malformed IP packets.
_QUIET = (
    "net.ipv6.conf.all.disable_ipv6=1",
    "net.ipv6.conf.default.disable_ipv6=1",
    "net.bridge.bridge-nf-call-iptables=0",
    "net.bridge.bridge-nf-call-ip6tables=0",
    "net.bridge.bridge-nf-call-arptables=0",
)


def namespaces(layout: Layout) -> list[Path]:
    return sorted(NAMESPACES.glob(f"{layout.prefix}*"))


def guest_tap(layout: Layout) -> str:
    """The tap behind the guest's capture NIC. It lies in the generator's namespace, or the router's if there is one."""
    return _port(layout, GUEST_LINK)


def last_hop(layout: Layout) -> str:
    """The namespace that holds the ports facing the sensors."""
    return layout.namespace(ROUTER if layout.router else GENERATOR)


def build(layout: Layout) -> None:
    for host in layout.namespace_hosts:
        namespace = layout.namespace(host)
        run("ip", "netns", "add", namespace)
        run("ip", "netns", "exec", namespace, "sysctl", "--ignore", "--write", *_QUIET)
        _ip(namespace, "link set lo up")
    for link in layout.links:
        _connect(layout, link)
    if layout.vm:
        _ip(last_hop(layout), f"tuntap add {GUEST_MANAGEMENT.near.interface} mode tap")
        _address(last_hop(layout), GUEST_MANAGEMENT.near, GUEST_MANAGEMENT.far)


def add_service_links(layout: Layout) -> None:
    """A second link to each namespace sensor, for traffic that must stay out of its packet ledger."""
    generator = layout.namespace(GENERATOR)
    _ip(generator, f"address add {SERVICE_ADDRESS}/32 dev lo")
    for number, name in enumerate(layout.sensors, start=1):
        sensor, near, far = layout.namespace(name), f"svc-{name}", "svc0"
        _ip(
            generator,
            f"link add {near} type veth peer name {far} netns {sensor}",
            f"address add 10.202.{number}.1/24 dev {near}",
            f"link set {near} up",
        )
        _ip(
            sensor,
            f"address add 10.202.{number}.2/24 dev {far}",
            f"link set {far} up",
            f"route add {SERVICE_ADDRESS}/32 via 10.202.{number}.1",
        )


def is_intact(layout: Layout) -> bool:
    """Whether every namespace is there and every link is up. A tap loses its carrier when QEMU ends."""
    if {path.name for path in namespaces(layout)} != {layout.namespace(host) for host in layout.namespace_hosts}:
        return False
    wanted = {link.near.interface for link in layout.links}
    if layout.router:
        wanted |= {link.router_interface for link in layout.links}
    working = {
        interface["ifname"]
        for namespace in {layout.namespace(GENERATOR), last_hop(layout)}
        for interface in json.loads(run("ip", "-json", "-netns", namespace, "link"))
        if "LOWER_UP" in interface["flags"]
    }
    return wanted <= working


def remove(layout: Layout) -> None:
    for namespace in namespaces(layout):
        run("ip", "netns", "delete", namespace.name)


def _port(layout: Layout, link: Link) -> str:
    return link.router_interface if layout.router else link.near.interface


def _connect(layout: Layout, link: Link) -> None:
    generator, sensor = layout.namespace(GENERATOR), layout.namespace(link.sensor)
    port = _port(layout, link)
    if link.sensor == GUEST:
        _ip(last_hop(layout), f"tuntap add {port} mode tap")
    else:
        _ip(last_hop(layout), f"link add {port} type veth peer name {link.far.interface} netns {sensor}")
        _address(sensor, link.far, link.near)
    if layout.router:
        _bridge(layout.namespace(ROUTER), generator, link)
    _address(generator, link.near, link.far)


def _bridge(router: str, generator: str, link: Link) -> None:
    """Join two ports of the router as a wire would: replayed frames carry foreign addresses and cannot be routed."""
    bridge, inward = f"br-{link.sensor}", f"in-{link.sensor}"
    _ip(
        router,
        f"link add {inward} type veth peer name {link.near.interface} netns {generator}",
        f"link add {bridge} type bridge mcast_snooping 0",  # A snooping bridge sends IGMP reports of its own.
        f"link set {bridge} up",
    )
    for port in (inward, link.router_interface):
        _stop_offloads(router, port)
        # A capture holds both directions, so a learning bridge would find all receivers on the sending side.
        _ip(router, f"link set {port} master {bridge} up", f"link set {port} type bridge_slave learning off")


def _address(namespace: str, end: End, peer: End) -> None:
    _stop_offloads(namespace, end.interface)
    _ip(
        namespace,
        f"link set {end.interface} address {end.mac} up",
        f"address add {end.address}/24 dev {end.interface}",
        f"neighbour add {peer.address} lladdr {peer.mac} dev {end.interface} nud permanent",
    )


def _stop_offloads(namespace: str, interface: str) -> None:
    run("ip", "netns", "exec", namespace, "ethtool", "--features", interface, "tso", "off", "gso", "off", "gro", "off")


def _ip(namespace: str, *commands: str) -> None:
    run("ip", "-netns", namespace, "-batch", "-", stdin="\n".join(commands) + "\n")
