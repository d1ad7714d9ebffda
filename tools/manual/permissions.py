"""The table of what the roles of the provider and of a DriftCheck may do."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from cdk_settle_handlers.cloudformation import protocol
from cdk_settle_handlers.drift_check import protocol as check
from cdk_settle_handlers.kinds.batch_environment import iam as batch
from cdk_settle_handlers.kinds.ecs_cluster import iam as ecs
from cdk_settle_handlers.kinds.emr_cluster import iam as emr
from cdk_settle_handlers.model.iam import Grant, Scope

_HERE = Scope("PARTITION", "REGION", "ACCOUNT", "this stack")
_IF_CHECKED = check.if_tagged_by_stacks(["a checked stack"])
_ELSEWHERE = "Only another stack of the same root has this kind"
_GRANTS = {
    "provider": {
        "Always": protocol.waiter_grants(_HERE, "the waiter", "WAITER", "STACK", is_nested=False),
        "In a nested stack": protocol.waiter_grants(_HERE, "the waiter", "WAITER", "ROOT", is_nested=True)[2:4],
        "`adopt`": protocol.adoption_grants(_HERE),
    },
    "ecs": {
        "Always": ecs.base(_HERE),
        "Unless `drain_on_delete=False`": ecs.drain(_HERE),
        "An Auto Scaling capacity provider": ecs.lift_scale_in_protection(_HERE),
        "`adopt`": ecs.adopt(_HERE),
        "A namespace that is not a literal ARN": ecs.find_namespace(),
        "KMS keys": ecs.use_keys(["those keys"]),
        _ELSEWHERE: ecs.check_removal(_HERE),
    },
    "batch": {
        "Always": batch.base(_HERE),
        "Not on EKS, with `compute_environment_name`": batch.tag_ecs_cluster(_HERE, "NAME", ["the keys of its tags"]),
        "Not on EKS, without a name": batch.tag_ecs_cluster(_HERE, None, ["the keys of its tags"]),
        "No `vpc`": batch.find_default_network(),
        "`security_groups=[]` with a `launch_template`": batch.read_launch_templates(),
        "A service, instance, Spot Fleet or infrastructure role": batch.pass_roles(["those roles"]),
        "An instance profile": batch.pass_roles(["that profile"]),
        "`BatchEksEnvironment`": batch.join_eks_cluster(_HERE, "that cluster", "CLUSTER"),
        "`BatchManagedInstancesEnvironment`": batch.set_capacity_tags(_HERE),
        "`delete_job_queues`": batch.delete_job_queues(_HERE),
        "`restore_service_role`": batch.restore_service_role(_HERE, "that role", "the boundary"),
        _ELSEWHERE: batch.check_removal(_HERE),
    },
    "emr": {
        "Always": [*emr.base(_HERE), *emr.pass_roles(["its two roles"])],
        "An `auto_scaling_role`": emr.pass_auto_scaling_role("that role"),
        "`kerberos_attributes`": emr.read_passwords(["those secrets"], ["their keys"]),
        "Security groups of this stack": emr.free_security_groups(_HERE),
        _ELSEWHERE: emr.check_removal(_HERE),
    },
    "drift_check": {
        "Always": [*check.read_stacks(["the checked stacks"]), *check.publish_metrics()],
        "In a nested stack": check.read_root_stack("its root stack"),
        "`topic`": check.publish_to_topic(_HERE, "that topic"),
        "ECS": ecs.check_drift(_HERE),
        "ECS with `fix`": ecs.repair_drift(_HERE, _IF_CHECKED),
        "Batch": batch.check_drift(_HERE),
        "Batch with `fix`": batch.repair_drift(_HERE, _IF_CHECKED),
        "EMR": emr.check_drift(_HERE),
        "EMR with `fix`": emr.repair_drift(_HERE, _IF_CHECKED),
    },
}


def rows(section: str) -> Iterator[Sequence[str]]:
    yield ["When", "Actions", "On", "If"]
    for when, grants in _GRANTS[section].items():
        for grant in grants:
            yield [when, _actions(grant), ", ".join(map(_value, grant.resources)), _conditions(grant)]


def _actions(grant: Grant) -> str:
    by_service = groupby((action.split(":") for action in grant.actions), key=lambda parts: parts[0])
    return "; ".join(f"`{service}:` " + ", ".join(f"`{name}`" for _, name in names) for service, names in by_service)


def _conditions(grant: Grant) -> str:
    return " and ".join(
        f"`{key}` is {_test(operator, value)}"
        for operator, tests in grant.condition.items()
        for key, value in tests.items()
    )


def _test(operator: str, value: str | list[str]) -> str:
    if operator == "Null":
        return "absent" if value == "true" else "present"
    values = " or ".join(map(_value, value if isinstance(value, list) else [value]))
    return f"not {values}" if "Not" in operator else values


def _value(value: str) -> str:
    """Placeholders have a space. An ARN is shown from its resource on, as all are in the stack's own account."""
    return value if " " in value else f"`{value.split(':', 5)[-1] if value.startswith('arn:') else value}`"
