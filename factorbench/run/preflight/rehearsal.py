"""Try a sensor's settings once before the first trial, since a device may round, refuse or ignore what it offers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from factorbench.analysis.study import Level
from factorbench.device.agent import Reply, Request, Shell, ask
from factorbench.device.leases import RESTORE_S
from factorbench.errors import FactorbenchError
from factorbench.experiment.factors import Control, Factor
from factorbench.jobs import TrialFailed
from factorbench.run.sensor import Sensor
from factorbench.settings import Setting

_LINK_S = 25
"""What one change may take, where it takes the link down."""


class Trouble(Enum):
    REFUSED = auto()
    """The device refused a level of round 1, or the control's value."""
    RANGE = auto()
    """It refused only an end of the factor's range."""
    NO_EFFECT = auto()
    """It took the value without a word and is as it was, or another setting masks this one."""


@dataclass(frozen=True)
class Finding:
    change: Control | Factor
    trouble: Trouble
    why: str


@dataclass(frozen=True)
class _Try:
    """One target of a control or a factor, at one level."""

    name: str
    change: Control | Factor
    level: Level
    setting: Setting


def rehearse(sensor: Sensor, shell: Shell) -> list[Finding]:
    """Set the controls, then each factor's levels in turn, and put everything back. Raises where that fails."""
    tries = sorted(_tries(sensor), key=lambda each: each.setting.parameter.rank)
    if not tries:
        return []
    seconds = sensor.silence_s + RESTORE_S + 2 * _LINK_S * sum(each.setting.parameter.slow for each in tries)
    try:
        reply = ask(shell, sensor.lease, _request(sensor, tries), seconds)
    except TrialFailed as failure:
        raise FactorbenchError(f"the settings were tried before the first trial, and {failure.reason}") from None
    findings = (_judge(change, [each for each in tries if each.change is change], reply) for change in sensor.changes)
    return [finding for finding in findings if finding]


def _tries(sensor: Sensor) -> Iterator[_Try]:
    baseline = sensor.experiment.named({})
    for number, change in enumerate(sensor.changes):
        if change.device != "sensor" or change.reboot:
            continue
        for place, level in enumerate(dict.fromkeys(change.known_levels)):
            for index, target in enumerate(change.all_targets):
                if target.set_by_agent and target.parameter and not target.parameter.is_users_own:
                    yield _Try(f"{number}.{place}.{index}", change, level, target.setting(level, baseline))


def _request(sensor: Sensor, tries: Sequence[_Try]) -> Request:
    request = Request(sensor.lease)

    def attempt(some: Sequence[_Try]) -> None:
        for each in some:
            request.add("try_setting", each.name, each.setting.kind, each.setting.key, each.setting.value)

    def put_back(some: Sequence[_Try]) -> None:
        for kind, key in dict.fromkeys((each.setting.kind, each.setting.key) for each in reversed(some)):
            request.add("reset_setting", kind, key)

    # A sensor that is taken again in mid-run still has a set-up's levels.
    put_back(tries)
    if sensor.experiment.has_traffic and any(each.setting.parameter.on_interface for each in tries):
        # A driver can take other values while its port is down, and shows its flow control only with a link.
        request.apply([Setting("up", "", "on")]).add("await_link")
    controls = [each for each in tries if isinstance(each.change, Control)]
    for each in controls:
        request.add("read_setting", f"{each.name}.before", each.setting.kind, each.setting.key)
    attempt(controls)
    # One control can undo another.
    for each in controls:
        request.add("read_setting", each.name, each.setting.kind, each.setting.key)
    varied = {(each.setting.kind, each.setting.key) for each in tries if isinstance(each.change, Factor)}
    for factor in sensor.factors:
        own = [each for each in tries if each.change is factor]
        for each in own:
            mask = each.setting.parameter.masked_by
            if mask and (each.setting.kind, mask) not in varied:
                request.add("report_mask", f"{each.name}.masked", each.setting.kind, each.setting.key)
        attempt(own)
        put_back(own)
    put_back(controls)
    return request


def _judge(change: Control | Factor, tries: Sequence[_Try], reply: Reply) -> Finding | None:
    refused = {each.level: " ".join(why.split()) for each in tries if (why := reply.get(f"{each.name}.refused"))}
    needed = change.screened if isinstance(change, Factor) else change.known_levels
    for level in needed:
        if level in refused:
            return Finding(change, Trouble.REFUSED, refused[level])
    why = _factor_idle(change, tries, reply) if isinstance(change, Factor) else _control_idle(tries, reply)
    if why:
        return Finding(change, Trouble.NO_EFFECT, why)
    return Finding(change, Trouble.RANGE, next(iter(refused.values()))) if refused else None


def _control_idle(tries: Sequence[_Try], reply: Reply) -> str:
    """A value that the device rounds has taken."""
    for each in tries:
        held, parameter = reply[each.name], each.setting.parameter
        is_unchanged = held == reply[f"{each.name}.before"]
        if not parameter.holds(each.setting.value, held) and (is_unchanged or parameter.can_hide_loss):
            return f"it was set to {each.setting.value}, and the device holds {held}"
    return ""


def _factor_idle(factor: Factor, tries: Sequence[_Try], reply: Reply) -> str:
    for each in tries:
        if masked := reply.get(f"{each.name}.masked"):
            return masked
    held = {(each.setting.kind, each.setting.key, reply[each.name]) for each in tries}
    tried = {(kind, key) for kind, key, _ in held}
    # A target that was not tried, such as an option, may still differ between the levels.
    if tries and len(held) == len(tried) == len(factor.all_targets):
        return f"the device holds {reply[tries[0].name]} at each of its levels"
    return ""
