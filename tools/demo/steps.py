"""Defines the steps of the demo, and the resources that must exist after each step."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from demo.live import Resource

READY_STATES = {"ECS": "ACTIVE", "Batch": "VALID", "EMR": "WAITING"}


@dataclass(frozen=True)
class Step:
    title: str
    arguments: tuple[str, ...]
    # This message is printed if `problems` finds nothing.
    success_message: str
    # These are the expected settings of each kind's resource.
    expected: dict[str, dict[str, str]] = field(default_factory=dict)
    keeps_ids: bool = False

    def problems(self, before: Sequence[Resource], after: Sequence[Resource]) -> list[str]:
        problems = []
        old_ids = {one.id for one in before}
        for kind, ready in READY_STATES.items():
            found = [one for one in after if one.kind == kind]
            wanted = 1 if kind in self.expected else 0
            if len(found) != wanted:
                problems.append(f"{kind}: expected {wanted} alive, found {[one.id for one in found]}")
                continue
            for one in found:
                if (one.id in old_ids) != self.keeps_ids:
                    problems.append(f"{kind}: expected {'the same' if self.keeps_ids else 'a new'} id, found {one.id}")
                if one.state != ready:
                    problems.append(f"{kind}: expected {ready}, found {one.state}")
                if one.settings != self.expected[kind]:
                    problems.append(f"{kind}: expected {self.expected[kind]}, found {one.settings}")
        return problems


BOOTSTRAP = Step("Bootstrap", ("bootstrap",), "The account is ready, and holds no cluster or environment.")
CREATE = Step(
    "Create",
    ("deploy",),
    "One of each kind is ready.",
    {
        "ECS": {"insights": "disabled", "team": "web"},
        "Batch": {"type": "FARGATE", "vcpus": "4", "team": "web"},
        "EMR": {"release": "emr-7.12.0", "core": "1", "team": "web"},
    },
)
UPDATE = Step(
    "Update in place",
    ("deploy", "-c", "step=update"),
    "The settings changed, and every id is the same.",
    {
        "ECS": {"insights": "enabled", "team": "data"},
        "Batch": {"type": "FARGATE", "vcpus": "16", "team": "data"},
        "EMR": {"release": "emr-7.12.0", "core": "2", "team": "data"},
    },
    keeps_ids=True,
)
REPLACE = Step(
    "Replace",
    ("deploy", "-c", "step=replace"),
    "Every id is new, and the old resources are gone.",
    {
        "ECS": {"insights": "enabled", "team": "data"},
        "Batch": {"type": "FARGATE_SPOT", "vcpus": "16", "team": "data"},
        "EMR": {"release": "emr-7.13.0", "core": "2", "team": "data"},
    },
)
DESTROY = Step("Destroy", ("destroy", "--force"), "No cluster or environment is left.")
STEPS = (BOOTSTRAP, CREATE, UPDATE, REPLACE, DESTROY)
