"""Application Auto Scaling, which MiniStack lacks. It keeps targets and policies; nothing ever scales."""

import json
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass, field

from ministack.core.router import extract_region

from local_cloud.environment import ACCOUNT
from local_cloud.server.patching import Json, Response

TARGET_PREFIX = "AnyScaleFrontendService"
TARGET_KEYS = ("ResourceId", "ScalableDimension", "ServiceNamespace")


class Refused(Exception):
    """Carries an error code and its message."""


@dataclass
class Scaling:
    region: str
    targets: dict[tuple[str, ...], Json] = field(default_factory=dict)
    policies: dict[tuple[str, ...], dict[str, Json]] = field(default_factory=lambda: defaultdict(dict))

    def register_target(self, request: Json) -> Json:
        arn = f"arn:aws:application-autoscaling:{self.region}:{ACCOUNT}:scalable-target/{uuid.uuid4().hex}"
        target = self.targets.get(_key(request), {"ScalableTargetARN": arn, "CreationTime": time.time()}) | request
        if not target.keys() >= {"MinCapacity", "MaxCapacity"}:
            raise Refused("ValidationException", "A new scalable target needs a minimum and a maximum capacity")
        if target["MinCapacity"] > target["MaxCapacity"]:
            raise Refused("ValidationException", "Maximum capacity cannot be less than minimum capacity")
        self.targets[_key(request)] = target
        return {"ScalableTargetARN": target["ScalableTargetARN"]}

    def deregister_target(self, request: Json) -> Json:
        del self.targets[self._registered(request)]
        self.policies.pop(_key(request), None)
        return {}

    def describe_targets(self, request: Json) -> Json:
        return {"ScalableTargets": _matching(list(self.targets.values()), request, "ResourceId")}

    def put_policy(self, request: Json) -> Json:
        policies, name = self.policies[self._registered(request)], request["PolicyName"]
        resource = f"resource/{request['ServiceNamespace']}/{request['ResourceId']}:policyName/{name}"
        arn = f"arn:aws:autoscaling:{self.region}:{ACCOUNT}:scalingPolicy:{uuid.uuid4()}:{resource}"
        arn = policies.get(name, {}).get("PolicyARN", arn)
        policies[name] = request | {"PolicyARN": arn, "CreationTime": time.time()}
        return {"PolicyARN": arn, "Alarms": []}

    def delete_policy(self, request: Json) -> Json:
        if self.policies[_key(request)].pop(request["PolicyName"], None) is None:
            raise Refused("ObjectNotFoundException", f"No scaling policy found for {request['PolicyName']}")
        return {}

    def describe_policies(self, request: Json) -> Json:
        policies = [policy for named in self.policies.values() for policy in named.values()]
        return {"ScalingPolicies": _matching(policies, request, "PolicyName")}

    def _registered(self, request: Json) -> tuple[str, ...]:
        if _key(request) not in self.targets:
            raise Refused("ObjectNotFoundException", f"No scalable target registered for {request['ResourceId']}")
        return _key(request)


_OPERATIONS = {
    "RegisterScalableTarget": Scaling.register_target,
    "DeregisterScalableTarget": Scaling.deregister_target,
    "DescribeScalableTargets": Scaling.describe_targets,
    "PutScalingPolicy": Scaling.put_policy,
    "DeleteScalingPolicy": Scaling.delete_policy,
    "DescribeScalingPolicies": Scaling.describe_policies,
}
_regions: dict[str, Scaling] = {}


def handle(operation: str, body: bytes, headers: dict[str, str]) -> Response:
    region = extract_region(headers)
    try:
        if operation not in _OPERATIONS:
            raise Refused("UnknownOperationException", f"The local cloud does not emulate {operation}")
        status, answer = 200, _OPERATIONS[operation](_regions.setdefault(region, Scaling(region)), json.loads(body))
    except Refused as refused:
        status, answer = 400, dict(zip(("__type", "Message"), refused.args, strict=True))
    return status, {"content-type": "application/x-amz-json-1.1"}, json.dumps(answer).encode()


def _key(request: Json) -> tuple[str, ...]:
    return tuple(request[name] for name in TARGET_KEYS)


def _matching(items: list[Json], request: Json, listed_by: str) -> list[Json]:
    wanted = request.get(f"{listed_by}s")
    return [
        item
        for item in items
        if all(item[name] == request[name] for name in TARGET_KEYS if name in request)
        and (not wanted or item[listed_by] in wanted)
    ]
