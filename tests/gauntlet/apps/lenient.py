"""Each move that a StrictProfile can refuse, under a profile that allows only that one."""

from aws_cdk import Stack
from aws_cdk import aws_iam as iam

from cdk_settle import BatchUnmanagedEnvironment, EcsCluster, EmrCluster, StrictProfile
from tests.gauntlet.blueprints import Lenient


def add_lenient_moves(stack: Stack, lenient: Lenient) -> None:
    role = iam.Role.from_role_arn(stack, "Role", lenient.batch_role, mutable=False)
    moves = {
        "adoption": EcsCluster(stack, "Adopted", adopt=lenient.adoptee, ignore_changes=["container_insights"]),
        "replacement": EcsCluster(stack, "Replaced", cluster_name="second" if lenient.replaced else "first"),
        "draining": EcsCluster(stack, "Drained"),
        "lifting_protection": EmrCluster(
            stack, "Protected", release_label="emr-7.5.0", termination_protected=True, lift_protection_on_delete=True
        ),
        "restoring_roles": BatchUnmanagedEnvironment(stack, "Roleless", service_role=role, restore_service_role=True),
    }
    queue_taker = BatchUnmanagedEnvironment(stack, "QueueTaker", delete_job_queues=True)
    for switch, construct in (*moves.items(), ("draining", queue_taker)):
        StrictProfile(**{f"allow_{switch}": True}).apply_to(construct)
