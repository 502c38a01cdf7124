"""Suricata's alerts on their way to a search index: rsyslog ships them, and `watch_index.bash` counts what arrives."""

import json
import re
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, ValidationInfo, field_validator, model_validator

from factorbench.fields import Count, LocalFile, Positive, Section, is_number, is_stored
from factorbench.jobs import Fault, Job, Output, TrialFailed, Upload
from factorbench.workloads.base import Site

ALERT_LOG = "factorbench-alerts.json"
_MODULE_CHECK = 'module(load="omelasticsearch") action(type="omfile" file="/dev/null")'
_IS_CONFINED = "grep -qx 'rsyslogd (enforce)' /sys/kernel/security/apparmor/profiles 2>/dev/null"
PROGRAMS = {
    "curl": ("curl", "--version"),
    "rsyslogd": ("rsyslogd", "-v"),
    # A confined rsyslogd may not read this. The watcher tries it on the real file, and names the cause.
    "omelasticsearch": ("bash", "-c", f"rsyslogd -N1 -f <(echo '{_MODULE_CHECK}') || {_IS_CONFINED}"),
}
"""What the sensor needs, each with a command that fails where it is missing."""
METRICS = {
    "alerts_indexed": "with `pipeline`: alerts in the trial's index, by its own count",
    "alerts_lost_pct": "with `pipeline`: 100 x (1 - alerts_indexed / alerts)",
    "alert_delay_s_mean": "with `pipeline`: mean seconds from a packet until its alert could be searched, within 0.3",
}

_WATCHER = Upload(Path(__file__).parent.with_name("data") / "watch_index.bash", "watch_index.bash")
_CA = "index-ca.pem"
_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?(/[\w.~/-]*)?", re.ASCII | re.IGNORECASE)
_SHIPPERS_FAULT = 4

# An alert's place in the log is its id, so one that is sent again is not counted twice.
# From 8.2510 on, rsyslog also says at its start what server it detects, and later that searchType is deprecated.
_SHIPPER = """\
global(workDirectory="." maxMessageSize="256k" processInternalMessages="on" abortOnUncleanConfig="on")
module(load="imfile")
module(load="omelasticsearch")
template(name="alert" type="string" string="%msg%")
template(name="id" type="string" string="%$!metadata!fileoffset%")
input(type="imfile" file={log} tag="alert" addMetadata="on" ruleset="ship")
ruleset(name="ship" queue.type="LinkedList" queue.size="{queue}" queue.dequeueBatchSize="{batch}") {{
    action(type="omelasticsearch" {access} searchIndex="{index}" searchType="" template="alert"
        bulkmode="on" dynbulkid="on" bulkid="id" errorfile="shipper.refused" action.resumeRetryCount="-1")
}}
if $syslogseverity > 4 or $msg contains_i "detect" or $msg contains_i "searchType" then stop
if $msg contains "omelasticsearch: " then action(type="omfile" file="./shipper.complaints")
"""


class Pipeline(Section):
    url: str
    """Your OpenSearch or Elasticsearch as the sensor reaches it, such as `https://search.example.org:9200`."""
    user: str | None = None
    """For basic authentication. It must be allowed to create, write, read, refresh and delete the trials' indices."""
    password: str | None = Field(None, min_length=4, repr=False)
    """It is kept out of all results and messages."""
    ca_file: LocalFile | None = None
    """The certificate that signed the server's. By default the sensor's own are trusted."""
    index_prefix: str = Field("factorbench", pattern=r"^[a-z0-9][a-z0-9_.-]{0,99}$")
    """Each trial makes a new index, named with this and a random number."""
    keep_indices: bool = False
    """Leave each trial's index in place. `output/` has its name."""
    batch_size: Annotated[Count, Field(le=100_000)] = 128
    """The most alerts in one request. A factor reaches it as `option: pipeline.batch_size`."""
    queue_size: Annotated[Count, Field(ge=100, le=10_000_000)] = 10_000
    """The most alerts in the shipper's memory. The rest wait in Suricata's log."""
    drain: Annotated[Positive, Field(le=15)] = 1
    """Seconds that the shipper may go on after the last packet and alert. What it has not sent by then is lost."""

    @field_validator("url")
    @classmethod
    def _with_its_port(cls, url: str) -> str:
        # The URL is never repeated here, since it may hold a password.
        if "@" in url:
            raise ValueError("it holds credentials, which would be written to the results. Use 'user' and 'password'.")
        if not _URL.fullmatch(url.strip()):
            raise ValueError("it is not the URL of a server. Write it as in https://search.example.org:9200.")
        parts = urlsplit(url.strip())
        # Given no port, rsyslog would take 9200 and curl the scheme's.
        port = "" if parts.port is not None else ":443" if parts.scheme == "https" else ":80"
        return f"{parts.scheme}://{parts.netloc}{port}{parts.path.rstrip('/')}"

    @field_validator("user", "password", mode="before", json_schema_input_type=str | int | None)
    @classmethod
    def _one_word(cls, text: Any, info: ValidationInfo) -> Any:
        # A stored one says where the password came from.
        if isinstance(text, str) and not is_stored(info) and (" " in text or not text.isprintable()):
            raise ValueError("it holds a space or a line break, which rsyslog cannot take. Use one without.")
        return str(text) if is_number(text) else text

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.user) != bool(self.password):
            raise ValueError("give both 'user' and 'password', or neither.")
        return self

    def uploads(self) -> tuple[Upload, ...]:
        return (_WATCHER, *([Upload(self.ca_file, _CA)] if self.ca_file else []))

    def watcher(self, site: Site) -> Job:
        """It also writes `shipper.conf`, on seeing which Suricata's script starts the shipper."""
        index = f"{self.index_prefix}-{PurePosixPath(site.scratch).name.rpartition('-')[2]}"
        access, curl = {"server": self.url}, {}
        if self.user and self.password:
            access |= {"uid": self.user, "pwd": self.password}
            curl["user"] = f"{access['uid']}:{access['pwd']}"
        if self.ca_file:
            access["tls.cacert"] = curl["cacert"] = f"{site.files}/{_CA}"
        shipper = _SHIPPER.format(
            log=_quoted(f"{site.scratch}/{ALERT_LOG}"),
            access=" ".join(f"{key}={_quoted(value)}" for key, value in access.items()),
            index=index,
            queue=self.queue_size,
            batch=min(self.batch_size, self.queue_size),
        )
        note = "" if self.keep_indices else f"{site.files}/index-to-delete"
        return Job(
            ("bash", f"{site.files}/{_WATCHER.name}", self.url, index, site.interface, f"{100 * self.drain:.0f}", note),
            cwd=site.scratch,
            ready="^Made the index",
            # Only root can enter the folder, whereas anyone can read a command line.
            write={
                f"{site.scratch}/shipper.conf": shipper,
                f"{site.scratch}/index.curl": "".join(f"{key} = {_quoted(value)}\n" for key, value in curl.items()),
            },
        )

    def metrics(self, output: Output) -> dict[str, float]:
        if output.status:
            fault = Fault.WORKLOAD if output.status == _SHIPPERS_FAULT else Fault.INDEX
            said = output.stderr.strip().rpartition("\n")[2] or "was not counted in time"
            raise TrialFailed(fault, f"the index at {self.url} {said}")
        try:
            found = json.loads(output.stdout.strip().rpartition("\n")[2])
            logged, indexed = found["logged"], found["indexed"]
            metrics: dict[str, float] = {"alerts": logged, "alerts_indexed": indexed}
            if logged:
                metrics["alerts_lost_pct"] = round(100 * (1 - indexed / logged), 9)
            if indexed:
                # The mean of the differences is the difference of the means, in whatever order the alerts came.
                searchable_ms = found["began_ms"] + 10 * found["searchable_cs"] / indexed
                captured_ms = found["search"]["aggregations"]["captured"]["value"]
                metrics["alert_delay_s_mean"] = round(max(0, searchable_ms - captured_ms) / 1000, 2)
        except (ValueError, LookupError, TypeError):
            raise TrialFailed(Fault.INDEX, f"the index at {self.url} did not answer as OpenSearch does") from None
        return metrics


def _quoted(text: str) -> str:
    """As both curl and rsyslog read a text."""
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'
