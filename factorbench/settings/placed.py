from factorbench.settings.base import Parameter


class Placed(Parameter):
    """A file or link that `apply --persist` puts on a device."""

    WRITTEN = None

    def holds(self, asked: str, held: str) -> bool:
        return asked == held
