"""Records this version's API and stored data. Run `python -m tests.compatibility.record` once for each release."""

import json
import subprocess
from importlib.metadata import version

import cdk_settle.nag
import cdk_settle.testing
import tests.conftest  # noqa: F401  (The import sets environment variables before Node starts.)
from cdk_settle.testing._handlers import emulator_with_lambda_handlers
from cdk_settle_handlers.kinds import KINDS
from cdk_settle_testing import Cloud, DeploymentEmulator
from release.api import parameters_of, public_api, spell
from tests.compatibility import stored_names
from tests.compatibility.apps import APPS
from tests.compatibility.checkpoints import record_scenario
from tests.compatibility.declarations import record_declarations
from tests.compatibility.recordings import GOLDEN, write_lines
from tests.compatibility.released_handlers import ARCHIVES
from tests.compatibility.scenarios import SCENARIOS
from tests.support.kinds import EMR
from tests.support.stacks import StoryStack, make_provider_handler, tags_of
from tests.support.templates import synth


def api():
    def parameters(listed):
        return [
            {"name": one.name, "kind": one.kind.name, "type": spell(one.type), "default": one.default} for one in listed
        ]

    def described(public, *, made_by_users=True):
        return {
            "parameters": parameters(public.parameters if made_by_users else ()),
            "members": {
                one.name: {"kind": one.kind, "parameters": parameters(one.parameters)} for one in public.members
            },
        }

    for_tests = {
        f"testing.{public.name}": described(public, made_by_users=public.name == "LocalCloud")
        for public in public_api(cdk_settle.testing)
    }
    for_nag = {
        # SettleChecks has only the members that cdk-nag calls.
        f"nag.{name}": {"parameters": parameters(parameters_of(getattr(cdk_settle.nag, name))), "members": {}}
        for name in cdk_settle.nag.__all__
    }
    return {public.name: described(public) for public in public_api()} | for_tests | for_nag


def deployed(template):
    with Cloud() as cloud:
        stack = StoryStack(emulator_with_lambda_handlers(cloud, for_any_stack=False))
        result = stack.deploy(template)
        assert result.ok, result.failures
        return {
            request.logical_id: {
                "event": request.event | {"ResponseURL": request.event["ResponseURL"].partition("&")[0]},
                "response": request.response,
                "tags": tags_of(cloud, request.response["PhysicalResourceId"]),
                "execution": next(
                    one.name for one in stack.emulator.executions if request.event["RequestId"] in one.name
                ),
            }
            for request in result.requests
            if request.event["ResourceType"] in KINDS
        }


def waiter_in_flight():
    with Cloud() as cloud:
        world = DeploymentEmulator(cloud, make_provider_handler)
        stack = StoryStack(world)
        stack.start_deploy(EMR.template())
        world.run_for(120)
        launch = next(call for call in cloud.calls if call.operation == "RunJobFlow")
        return {"now": cloud.clock.now(), "tags": launch.params["Tags"], "step": world.invocations[-1].event}


def main():
    folder = GOLDEN / version("cdk-settle")
    if folder.exists():
        raise SystemExit(f"{folder} exists, and a release's files never change: raise the version first")
    files = {"api": api(), "waiter": waiter_in_flight()}
    for prefix, app in APPS.items():
        template = synth(app)
        files |= {f"{prefix}template": template, f"{prefix}deployed": deployed(template)}
    line_files = {"declarations": list(record_declarations()), "checkpoints": list(map(record_scenario, SCENARIOS))}
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content, indent=1, sort_keys=True) + "\n")
    for name, objects in line_files.items():
        write_lines(folder.name, name, objects)
    stored_names.add_to_file()
    archive = ARCHIVES / f"{folder.name}.zip"
    subprocess.run(["git", "archive", "-9", "--output", archive, "HEAD:lambda_handlers"], check=True)


if __name__ == "__main__":
    main()
