"""What a run found, as a file that can be sent to strangers."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path

from acceptance.terminal import say
from cdk_settle_testing import UNTESTED_AWS_ASSUMPTIONS, Assumptions

_PRIVATE = {
    r"https?://\S+": "<url>",
    r"(?i)\b(X-Amz-[\w-]+|Signature|AWSAccessKeyId)(=|%3D)\S+": "<signature>",
    r"(?<=Encoded authorization failure message: )\S+": "<encoded>",
    r":(assumed-role|federated-user|user)/\S+": ":<caller>",
    r"[0-9]{12,}|\b[0-9]{4}-[0-9]{4}-[0-9]{4}\b": "<account>",
}


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    CONFIRMED = "confirmed"
    CONTRADICTED = "contradicted"
    NOT_TRIED = "not tried"


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    detail: str


UNREACHED = Result(Outcome.NOT_TRIED, "The run ended before it.")


@dataclass
class Report:
    """It is saved at each result, so that a run which is killed still leaves what it found."""

    path: Path
    region: str
    emulated: bool
    steps: dict[str, Result] = field(default_factory=dict)
    assumptions: dict[str, Result] = field(
        default_factory=lambda: dict.fromkeys(Assumptions.descriptions_by_name(), UNREACHED)
    )
    interrupted: bool = False
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    def record_step(self, name: str, result: Result) -> None:
        self.steps[name] = result
        self._announce(name, result)

    def record_assumption(self, name: str, result: Result) -> None:
        self.assumptions[name] = result
        self._announce(name, result)

    @property
    def ok(self) -> bool:
        outcomes = {result.outcome for result in (*self.steps.values(), *self.assumptions.values())}
        return not self.interrupted and not outcomes & {Outcome.FAILED, Outcome.CONTRADICTED}

    @property
    def summary(self) -> str:
        steps = _tally(self.steps, Outcome.PASSED, Outcome.FAILED)
        assumptions = _tally(self.assumptions, Outcome.CONFIRMED, Outcome.CONTRADICTED)
        return f"{'Emulated' if self.emulated else 'On AWS'}. Steps: {steps}. Assumptions: {assumptions}."

    def save(self) -> None:
        sentences = Assumptions.descriptions_by_name()
        document = {
            "summary": self.summary,
            "emulated": self.emulated,
            "interrupted": self.interrupted,
            "region": self.region,
            "started": self.started.isoformat(timespec="seconds"),
            "minutes": round((datetime.now(UTC) - self.started).total_seconds() / 60, 1),
            "versions": {name: version(name) for name in ("cdk-settle", "aws-cdk-lib", "botocore")},
            "steps": {name: _entry(result) for name, result in self.steps.items()},
            "assumptions": {name: {"claim": sentences[name], **_entry(one)} for name, one in self.assumptions.items()},
            "assumptions_without_a_probe": dict.fromkeys(UNTESTED_AWS_ASSUMPTIONS, Outcome.NOT_TRIED),
        }
        self.path.write_text(json.dumps(document, indent=2) + "\n")

    def _announce(self, name: str, result: Result) -> None:
        say(f"{result.outcome:<13}{name}: {result.detail}")
        self.save()


def _entry(result: Result) -> dict[str, str]:
    detail = result.detail
    for pattern, stand_in in _PRIVATE.items():
        detail = re.sub(pattern, stand_in, detail)
    return {"outcome": result.outcome, "detail": detail}


def _tally(results: dict[str, Result], *outcomes: Outcome) -> str:
    counts = Counter(result.outcome for result in results.values())
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in (*outcomes, Outcome.NOT_TRIED))
