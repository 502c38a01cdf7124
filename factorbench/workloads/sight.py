"""What a workload sees of a capture under no load, and how that compares with what the baseline sees."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from factorbench.text import some

Counts = Mapping[str, float]

SEEN = {"seen_pct": "what these levels would see under no load, in % of what the baseline would"}
_NAMED = 4


@dataclass(frozen=True)
class Signature:
    message: str
    raised_at: Sequence[tuple[float, int]]
    """How many alerts it raised, by how many packets of the capture had been read."""


@dataclass(frozen=True)
class Sight:
    amounts: Mapping[str, Counts]
    """By what is counted, such as "sessions", and then by its kind, such as "http". A single kind is called ""."""
    packets: int = 0
    signatures: Mapping[str, Signature] = field(default_factory=dict)

    def shares(self, baseline: "Sight") -> dict[str, float]:
        """Of each amount that both have. More of one kind does not make up for less of another."""
        shares = {}
        for name, theirs in baseline.amounts.items():
            if name in self.amounts and (whole := sum(theirs.values())):
                missed = sum(self._missed(name, baseline).values())
                seen = whole - missed if missed else sum(self.amounts[name].values())
                shares[name] = seen / whole
        return shares

    def _missed(self, name: str, baseline: "Sight") -> dict[str, float]:
        lacking = {kind: count - self.amounts[name].get(kind, 0) for kind, count in baseline.amounts[name].items()}
        return {kind: count for kind, count in lacking.items() if count > 0}

    def missed(self, baseline: "Sight") -> Iterator[str]:
        """Such as "61 of 171 sessions (dns_udp)", the worst first."""
        for name, share in sorted(self.shares(baseline).items(), key=lambda entry: entry[1]):
            if share < 1:
                missed = self._missed(name, baseline)
                kinds = some(sorted((kind for kind in missed if kind), key=lambda kind: -missed[kind]), _NAMED)
                amount = f"{sum(missed.values()):,.0f} of {sum(baseline.amounts[name].values()):,.0f} {name}"
                yield f"{amount} ({kinds})" if kinds else amount

    def expected_alerts(self, sent: float) -> dict[str, float]:
        """By signature, when the capture is looped for so many packets."""
        passes, rest = divmod(sent, self.packets or 1)
        return {
            name: sum(count * (passes + (packet <= rest)) for packet, count in signature.raised_at)
            for name, signature in self.signatures.items()
        }
