"""What a sensor's part of a run tells the user: on the terminal, and in `status.json` for the log."""

from dataclasses import dataclass
from typing import Any

from factorbench.results.files import read_json, write_json
from factorbench.run.sensor import Sensor


@dataclass(frozen=True)
class Journal:
    sensor: Sensor
    lines: list[str]
    """Shown when the step ends."""

    def say(self, text: str) -> None:
        self.lines.append(f"{self.sensor.name}  {self.sensor.public(text)}")

    def note(self, text: str) -> None:
        """Say it, and keep it once for the log."""
        kept = self.sensor.public(f"{self.sensor.name}: {text}" if self.sensor.wiring.pool else text)
        with self.sensor.writing():
            if kept not in (notes := self.status()["notes"]):
                self.say(text)
                self.update_status(notes=[*notes, kept])

    def note_held(self, control: str, value: str) -> None:
        """Keep what the device made of a control, which `verify` then accepts."""
        with self.sensor.writing():
            held = self.status().get("held", {})
            if value not in held.setdefault(self.sensor.public(control), []):
                held[self.sensor.public(control)].append(value)
                self.update_status(held=held)

    def status(self) -> dict[str, Any]:
        return {"set_aside": None, "notes": [], "finished": False} | read_json(self.sensor.folder.status_file)

    def update_status(self, **entries: object) -> None:
        with self.sensor.writing():
            write_json(self.sensor.folder.status_file, self.status() | entries)
