"""Makes or changes the record of a nested stack, ready for an operation on it."""

# MiniStack has no annotations.
# mypy: allow-untyped-calls

import copy
import secrets
import uuid

from ministack.core.responses import now_iso
from ministack.services import cloudformation
from ministack.services.cloudformation import engine, helpers, provisioners

from local_cloud.cloudformation.stack import Stack
from local_cloud.server.patching import Json


def prepare(parent: Stack, resource: Json) -> tuple[Stack, Json | None]:
    """Returns the nested stack, and a snapshot of it if it existed."""
    properties = parent.tagged_properties(resource)
    body, error = helpers._resolve_template({"TemplateURL": [properties["TemplateURL"]]})
    if error or not body:
        raise ValueError(f"S3 error: cannot read the template at {properties['TemplateURL']}")
    template = engine._parse_template(body)
    given = [{"Key": name, "Value": str(value)} for name, value in properties.get("Parameters", {}).items()]
    parameters = engine._resolve_parameters(template, given)
    tags = provisioners._tag_map(properties.get("Tags"))

    exists = bool(resource["PhysicalResourceId"])
    stack = Stack.find(resource["PhysicalResourceId"]) if exists else _new_stack(parent, resource["LogicalResourceId"])
    snapshot = copy.deepcopy(stack.record) if exists else None
    stack.record.update(
        LastUpdatedTime=now_iso(),
        Description=template.get("Description", ""),
        Parameters=[
            {"ParameterKey": name, "ParameterValue": parameter["Value"], "NoEcho": parameter["NoEcho"]}
            for name, parameter in parameters.items()
        ],
        Tags=[{"Key": key, "Value": value} for key, value in tags.items() if not key.startswith("aws:")],
        _template=template,
        _template_body=body,
        _resolved_params=parameters,
        _conditions=engine._evaluate_conditions(template, parameters),
    )
    stack.set_status("UPDATE_IN_PROGRESS" if exists else "CREATE_IN_PROGRESS", "User Initiated")
    return stack, snapshot


def _new_stack(parent: Stack, logical_id: str) -> Stack:
    name = f"{parent.name}-{logical_id}"[:115] + f"-{secrets.token_hex(6).upper()}"
    stack_id = f"{parent.id.partition('/')[0]}/{name}/{uuid.uuid4()}"
    record = cloudformation._stacks[name] = {
        "StackName": name,
        "StackId": stack_id,
        "CreationTime": now_iso(),
        "ParentId": parent.id,
        "RootId": parent.record.get("RootId", parent.id),
        "Capabilities": parent.record.get("Capabilities", []),
        "Outputs": [],
        "_resources": {},
    }
    return Stack(name, stack_id, record)
