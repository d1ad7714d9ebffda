"""Application Auto Scaling. It keeps targets and policies, and nothing ever scales.

moto's emulation cannot be used, because it looks for a target's resource in moto's own empty backends.
"""

from typing import Any

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc
from cdk_settle_testing.errors import AwsError

TARGET_KEYS = ("ResourceId", "ScalableDimension", "ServiceNamespace")


class ApplicationAutoScalingApi:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._targets: dict[tuple[str, ...], Doc] = {}
        self._policies: dict[tuple[str, ...], dict[str, Doc]] = {}

    def register_scalable_target(self, **request: Any) -> Doc:
        arn = self._account.arn("application-autoscaling", f"scalable-target/{self._account.token(36).lower()}")
        fresh = {"ScalableTargetARN": arn, "CreationTime": self._account.timestamp()}
        target = self._targets.get(_key(request), fresh) | request
        if not target.keys() >= {"MinCapacity", "MaxCapacity"}:
            raise AwsError("ValidationException", "A new scalable target needs a minimum and a maximum capacity")
        if target["MinCapacity"] > target["MaxCapacity"]:
            raise AwsError("ValidationException", "Maximum capacity cannot be less than minimum capacity")
        self._targets[_key(request)] = target
        self._policies.setdefault(_key(request), {})
        return {"ScalableTargetARN": target["ScalableTargetARN"]}

    def deregister_scalable_target(self, **request: Any) -> None:
        self._policies_of(request)
        del self._targets[_key(request)], self._policies[_key(request)]

    def describe_scalable_targets(self, **request: Any) -> Doc:
        return {"ScalableTargets": _matching(list(self._targets.values()), request, "ResourceId", "ResourceIds")}

    def put_scaling_policy(self, **request: Any) -> Doc:
        policies, name = self._policies_of(request), request["PolicyName"]
        resource = f"resource/{request['ServiceNamespace']}/{request['ResourceId']}:policyName/{name}"
        arn = self._account.arn("autoscaling", f"scalingPolicy:{self._account.uuid()}:{resource}")
        arn = policies.get(name, {}).get("PolicyARN", arn)
        policies[name] = request | {"PolicyARN": arn, "CreationTime": self._account.timestamp()}
        return {"PolicyARN": arn, "Alarms": []}

    def delete_scaling_policy(self, **request: Any) -> None:
        if self._policies_of(request).pop(request["PolicyName"], None) is None:
            raise AwsError("ObjectNotFoundException", f"No scaling policy found for {request['PolicyName']}")

    def describe_scaling_policies(self, **request: Any) -> Doc:
        policies = [policy for named in self._policies.values() for policy in named.values()]
        return {"ScalingPolicies": _matching(policies, request, "PolicyName", "PolicyNames")}

    def _policies_of(self, request: Doc) -> dict[str, Doc]:
        if _key(request) not in self._targets:
            raise AwsError("ObjectNotFoundException", f"No scalable target registered for {request['ResourceId']}")
        return self._policies[_key(request)]


def _key(request: Doc) -> tuple[str, ...]:
    return tuple(request[name] for name in TARGET_KEYS)


def _matching(items: list[Doc], request: Doc, field: str, wanted: str) -> list[Doc]:
    return [
        item
        for item in items
        if all(item[name] == request[name] for name in TARGET_KEYS if name in request)
        and (not request.get(wanted) or item[field] in request[wanted])
    ]
