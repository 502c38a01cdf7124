"""The user's own suricata.yaml with some keys set, each where Suricata reads it for the sensor's port."""

from collections.abc import Mapping

from factorbench.editing import Document, Refused, parse

_OWN_PORT = "af-packet.0."


def edited(text: str, keys: Mapping[str, str], interface: str) -> str:
    """`keys` are dotted as for `--set`, and `af-packet.0` is the port's entry. Raises `Refused`, a ValueError."""
    document = parse("suricata.yaml", text)
    for key, value in keys.items():
        sections = {entry.key.partition(".")[0] for entry in document.entries}
        # Suricata would take a second section of that name in place of the included one, or the reverse.
        if "include" in sections and key.partition(".")[0] not in sections:
            raise Refused(f"{key} may belong in one of the files that it includes")
        if key.startswith(_OWN_PORT):
            document = _with_port_key(document, key.removeprefix(_OWN_PORT), value, interface)
        else:
            document = document.with_yaml_key(key, value)
    return document.text


def _with_port_key(document: Document, key: str, value: str, interface: str) -> Document:
    """Suricata takes a key from the first entry that names the port, and else from the first that names `default`.

    A port without an entry gets one. Every other port reads `default` too, so a change there would reach them.
    """
    if not interface:
        raise Refused(f"af-packet's {key} belongs to one port, and the run names none")
    values = {entry.key: entry.value for entry in document.entries}
    in_list = (entry.path[1] for entry in document.entries if entry.path[:1] == ("af-packet",) and entry.path[1:])
    entries = [f"af-packet.{index}" for index in dict.fromkeys(in_list)]
    own, default = (
        next((entry for entry in entries if values.get(f"{entry}.interface") == name), None)
        for name in (interface, "default")
    )
    if values.get(f"{own}.{key}", values.get(f"{default}.{key}")) == value:
        return document
    if not own:
        own = f"af-packet.{len(entries)}"
        document = document.with_yaml_key(f"{own}.interface", interface)
    return document.with_yaml_key(f"{own}.{key}", value)
