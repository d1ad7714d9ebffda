"""Runs the handler code of a release beside the current code.

Each release's handlers are kept as a zip file, because CloudFormation restores that code when it rolls an upgrade back.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from cdk_settle_testing import DeploymentEmulator
from tests.compatibility.recordings import GOLDEN
from tests.compatibility.scenarios import event_of
from tests.support.stacks import StoryStack, make_provider_handler

ARCHIVES = Path(__file__).parent / "handlers"
RELEASES = sorted(archive.stem for archive in ARCHIVES.glob("*.zip"))
_FUNCTION_ID = "SettleProviderFunction"


def import_released(version, module):
    """Import a module from a release's package. Its imports are relative, so it can have another name."""
    name = f"cdk_settle_handlers_{version.replace('.', '_')}"
    if name not in sys.modules:
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(ARCHIVES / f"{version}.zip" / "cdk_settle_handlers")]
    return import_module(f"{name}.{module}")


@dataclass
class HandlerSwitch:
    """A handler factory that passes each invocation to either the release's handler or the current handler."""

    version: str
    uses_release: Callable
    """This function takes an invocation's payload, and returns whether the release's handler gets the invocation."""

    def __call__(self, session, clock, put):
        released = import_released(self.version, "cloudformation.handler").Handler(session, clock.now, clock.sleep, put)
        current = make_provider_handler(session, clock, put)
        return lambda payload, context: (released if self.uses_release(payload) else current)(payload, context)


def stack_deployed_by(version, cloud, on_released_invocation=lambda request_id: None):
    """Deploy a release's recorded template. The function runs the release's code while the stack names its asset."""
    template = json.loads((GOLDEN / version / "template.json").read_text())
    asset_key = template["Resources"][_FUNCTION_ID]["Properties"]["Code"]["S3Key"]

    def has_released_asset(payload):
        is_released = stack.resources[_FUNCTION_ID].properties["Code"]["S3Key"] == asset_key
        if is_released:
            on_released_invocation(event_of(payload)["RequestId"])
        return is_released

    stack = StoryStack(DeploymentEmulator(cloud, HandlerSwitch(version, has_released_asset)))
    assert stack.deploy(template).ok
    stack.emulator.run_for(60)
    return stack
