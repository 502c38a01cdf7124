from factorbench.settings.base import Parameter


class Service(Parameter):
    """Whether a systemd unit runs."""

    WRITTEN = None
