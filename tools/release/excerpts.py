"""Cuts the operations that the handlers use out of botocore's models: `python -m release.excerpts`."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import botocore.session

from cdk_settle_handlers.aws.session import TRIMMED_API_MODELS_DIR

OPERATIONS = {
    "cloudformation": (
        "DescribeStackEvents",
        "DescribeStackResource",
        "DescribeStackResources",
        "DescribeStacks",
        "GetTemplate",
        "ListStackResources",
    ),
    "ec2": (
        "DescribeInstances",
        "DescribeLaunchTemplateVersions",
        "DescribeSecurityGroups",
        "DescribeSubnets",
        "DescribeVpcs",
        "RevokeSecurityGroupEgress",
        "RevokeSecurityGroupIngress",
    ),
    "stepfunctions": ("DescribeExecution", "GetExecutionHistory", "ListExecutions", "StartExecution", "StopExecution"),
}


def excerpt(service: str) -> str:
    model = botocore.session.get_session().get_service_data(service)
    operations = {name: model["operations"][name] for name in OPERATIONS[service]}
    shapes: dict[str, Any] = {}
    needed = list(_shapes_in(operations))
    while needed:
        if (name := needed.pop()) not in shapes:
            shapes[name] = model["shapes"][name]
            needed += _shapes_in(shapes[name])
    parts = {"metadata": model["metadata"], "operations": operations, "shapes": shapes}
    return "{\n" + ",\n".join(f'"{part}": {{\n{_one_a_line(entries)}\n}}' for part, entries in parts.items()) + "\n}\n"


def _shapes_in(node: Any) -> Iterator[str]:
    if isinstance(node, Mapping):
        for key, value in node.items():
            yield from [value] if key == "shape" else _shapes_in(value)


def _one_a_line(entries: Mapping[str, Any]) -> str:
    return ",\n".join(f'  "{name}": {json.dumps(_without_prose(entries[name]))}' for name in sorted(entries))


def _without_prose(node: Any) -> Any:
    if not isinstance(node, Mapping):
        return node
    # A client does not check a value against its enum, and EC2 lists every instance type.
    return {key: _without_prose(value) for key, value in node.items() if key not in ("documentation", "enum")}


if __name__ == "__main__":
    for name in OPERATIONS:
        (TRIMMED_API_MODELS_DIR / f"{name}.json").write_text(excerpt(name))
