"""A packet rate in bits. Frames are counted without their CRC, preamble and gap, as tcpreplay and Linux count them."""

from collections.abc import Mapping


def frame_bytes(metrics: Mapping[str, float]) -> float | None:
    """The mean length of a trial's frames, by the generator's count or else by the sensor's."""
    if metrics.get("offered_pps") and metrics.get("offered_mbps"):
        return _bytes(metrics["offered_mbps"], metrics["offered_pps"])
    # A port that saw few of the packets may have seen only its link's chatter.
    saw_the_traffic = metrics.get("rx_packets", 0) > metrics.get("sent", 0) / 10 > 0
    if saw_the_traffic and metrics.get("rx_pps_mean") and metrics.get("rx_mbps_mean"):
        return _bytes(metrics["rx_mbps_mean"], metrics["rx_pps_mean"])
    return None


def _bytes(mbps: float, pps: float) -> float:
    return round(mbps * 1e6 / 8 / pps, 1)


def in_mbps(pps: float | None, frame: float | None) -> float | None:
    """None where the rate or the frames' length is not known."""
    return None if pps is None or frame is None else round(pps * frame * 8 / 1e6, 6)


def mbps_text(mbps: float) -> str:
    return f"{mbps:,.0f}" if mbps >= 100 else f"{mbps:.3g}"


def both_ways(pps: float, frame: float | None) -> str:
    """Such as "12,000 pps (144 Mbit/s)"."""
    mbps = in_mbps(pps, frame)
    return f"{pps:,.0f} pps ({mbps_text(mbps)} Mbit/s)" if mbps else f"{pps:,.0f} pps"
