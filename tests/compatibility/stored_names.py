"""Collects the names that running waiters hold: checkpoint keys, journal keys and the keys of a retirement request."""

import ast
import json
from pathlib import Path

import cdk_settle_handlers
from cdk_settle.testing._handlers import emulator_with_lambda_handlers
from cdk_settle_handlers.runtime.checkpoint import DeleteReason, RequestCheckpoint, RequestStage, RequestTiming
from cdk_settle_handlers.runtime.journal_keys import JournalKey
from cdk_settle_testing import Cloud, Timings
from tests.support import steps
from tests.support.kinds import EMR
from tests.support.stacks import StoryStack

FILE = Path(__file__).with_name("stored_names.json")
NO_LONGER_WRITTEN = {"surveyed", "remaking", "scan"}
"""The checkpoint's stage has replaced the first two names. The last belonged to a search that no longer exists."""


def stored_names():
    """Return the current code's names, grouped by where they are stored."""
    retirement = _retirement_input()
    names = {
        "checkpoint keys": RequestCheckpoint(RequestTiming(0, 0)).to_json(),
        "stages": [stage.value for stage in RequestStage],
        "delete reasons": [reason.value for reason in DeleteReason],
        "waiter input keys": [*retirement, *(f"Progress.{key}" for key in retirement["Progress"])],
        "retirement request keys": retirement["Request"],
        "retirement keys": retirement["Request"]["Retirement"],
        **{f"journal {key_type.__name__}": _declared_texts(key_type) for key_type in JournalKey.__subclasses__()},
    }
    return {group: sorted(set(listed)) for group, listed in names.items()}


def add_to_file():
    """Add the current code's names to the recorded ones. No recorded name is removed."""
    recorded = json.loads(FILE.read_text())
    for group, names in stored_names().items():
        recorded[group] = sorted({*recorded.get(group, ()), *names})
    FILE.write_text(json.dumps(recorded, indent=1) + "\n")


def _declared_texts(key_type):
    """Yield the literal text of each key of this type, from the source code of the handlers."""
    for file in Path(cdk_settle_handlers.__file__).parent.rglob("*.py"):
        if f"{key_type.__name__}(" in (source := file.read_text()):
            for node in ast.walk(ast.parse(source)):
                match node:
                    case ast.Call(ast.Name(name), [ast.Constant(text)]) if name == key_type.__name__:
                        yield text


def _retirement_input():
    """Replace an EMR cluster that runs a long step, and return the input of the execution that waits to delete it."""
    with Cloud(timings=Timings.brief()) as cloud:
        stack = StoryStack(emulator_with_lambda_handlers(cloud, for_any_stack=False))
        steps.submit(cloud, stack.create(EMR.template()).physical_id, seconds=86_400)
        stack.update(EMR.template(**EMR.replacing))
        (execution,) = stack.emulator.running_executions()
        return execution.input
