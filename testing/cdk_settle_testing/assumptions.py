"""What cdk-settle takes AWS to do where its documents are silent. The test cloud can do either.

    Cloud(assumptions=Assumptions.contradicting("rollback_keeps_last_updated_time"))

Each has a sentence that a real account can confirm, and one that says what the test cloud does when it is False.
"""

from dataclasses import dataclass, field, fields
from typing import Self


def _assumed(sentence: str, *, otherwise: str) -> bool:
    return field(default=True, metadata={"sentence": sentence, "otherwise": otherwise})


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    # CloudFormation
    rollback_keeps_last_updated_time: bool = _assumed(
        "A stack's LastUpdatedTime stays at the start of an update while that update rolls back.",
        otherwise="It moves to the start of the rollback.",
    )
    response_url_is_dated: bool = _assumed(
        "A custom resource's ResponseURL has an X-Amz-Date, which is when CloudFormation issued the request.",
        otherwise="The URL is signed in the older way, without a date.",
    )
    replacement_rolls_back_without_update: bool = _assumed(
        "Rolling back a custom resource's finished replacement sends a Delete for the new id, and no Update.",
        otherwise="The new id first gets an Update, with the earlier properties.",
    )
    get_template_gives_the_new_one: bool = _assumed(
        "While a stack is being updated, GetTemplate gives the template of that update.",
        otherwise="It gives the earlier one until the update has ended.",
    )
    failed_properties_become_old: bool = _assumed(
        "After an update fails without a rollback, the next Update has the failed properties as OldResourceProperties.",
        otherwise="They are those that were last deployed.",
    )
    metadata_keeps_stack_output: bool = _assumed(
        "Fn::GetStackOutput in a resource's Metadata reads back as the value that the output had at the deploy.",
        otherwise="It reads back as the value that the output has now.",
    )

    # ECS
    ecs_create_returns_namesake: bool = _assumed(
        "CreateCluster with the name of an active cluster and other tags returns that cluster unchanged.",
        otherwise="It is refused with InvalidParameterException.",
    )
    ecs_empty_key_clears: bool = _assumed(
        "UpdateCluster with an empty kmsKeyId removes that key from the cluster's configuration.",
        otherwise="The call succeeds, and the key stays.",
    )
    ecs_put_keeps_managed_instances: bool = _assumed(
        "PutClusterCapacityProviders keeps a Managed Instances provider that the request leaves out.",
        otherwise="It is detached like any other, unless it is in use, and still blocks the cluster's deletion.",
    )
    ecs_describes_provider_without_cluster: bool = _assumed(
        "DescribeCapacityProviders finds a Managed Instances provider by its name, without its cluster.",
        otherwise="It is reported as MISSING unless the request names the cluster.",
    )

    # Batch
    batch_checks_pass_role_on_role: bool = _assumed(
        "A caller that may pass an instance profile's role, but not the profile, can give that profile to Batch.",
        otherwise="Batch also checks iam:PassRole against the ARN of the profile.",
    )
    batch_empty_string_clears: bool = _assumed(
        "UpdateComputeEnvironment with an empty context removes the environment's context.",
        otherwise="The call succeeds, and the context stays.",
    )
    batch_empty_structure_clears: bool = _assumed(
        "UpdateComputeEnvironment with an empty structure in managedInstancesProvider removes what that held.",
        otherwise="The call succeeds, and the setting stays.",
    )
    batch_stays_updating_for_jobs: bool = _assumed(
        "During an infrastructure update, an environment is UPDATING for as long as jobs run on its old instances.",
        otherwise="It is VALID again after the usual time, while those jobs go on.",
    )
    batch_busy_wording: bool = _assumed(
        "Batch's refusal to change an environment that is CREATING or UPDATING says 'is being modified'.",
        otherwise="The same ClientException has other words.",
    )
    batch_attached_wording: bool = _assumed(
        "Batch's refusal to delete an environment that a job queue uses says 'found existing JobQueue relationship'.",
        otherwise="The same ClientException has other words.",
    )

    # EMR
    emr_unknown_id_wording: bool = _assumed(
        "DescribeCluster's refusal of an id that EMR does not know says 'Cluster id ... is not valid'.",
        otherwise="The same InvalidRequestException has other words.",
    )
    emr_resize_specifications_are_overwritten: bool = _assumed(
        "ModifyInstanceFleet overwrites ResizeSpecifications as a whole, so what the request leaves out is removed.",
        otherwise="What the request leaves out stays.",
    )
    emr_empty_context_clears: bool = _assumed(
        "ModifyInstanceFleet with an empty Context removes the fleet's context.",
        otherwise="The call succeeds, and the context stays.",
    )
    emr_fleet_configurations_show_at_once: bool = _assumed(
        "ListInstanceFleets shows the configurations that ModifyInstanceFleet was sent before they are in force.",
        otherwise="It shows them only when the reconfiguration has succeeded.",
    )
    emr_idle_timeout_goes_with_trino: bool = _assumed(
        "EMR accepts an auto-termination policy for a cluster that has Trino, Presto or HBase.",
        otherwise="It is refused with ValidationException.",
    )

    @classmethod
    def sentences(cls) -> dict[str, str]:
        """What each assumes, by name."""
        return {one.name: one.metadata["sentence"] for one in fields(cls)}

    @classmethod
    def alternatives(cls) -> dict[str, str]:
        """What the test cloud does instead, by name."""
        return {one.name: one.metadata["otherwise"] for one in fields(cls)}

    @classmethod
    def contradicting(cls, *names: str) -> Self:
        if unknown := [name for name in names if name not in cls.sentences()]:
            raise ValueError(f"no assumption is called {', '.join(unknown)}. Choose from {', '.join(cls.sentences())}.")
        return cls(**dict.fromkeys(names, False))


WITHOUT_A_SWITCH = {
    "Managed draining works without managed scaling, and the ECS agent retries until its cluster exists": (
        "No instance or agent runs in the test cloud"
    ),
    "Lifting scale-in protection lets an Auto Scaling group be deleted, and IAM honours the group's stack tag": (
        "The library has no other way to free the group, so the opposite leaves nothing to test"
    ),
    "AWS's managed policies are enough for what the services do with them": (
        "What a service calls with its role is not published in full"
    ),
    "CloudFormation accepts `Fn::GetStackOutput` in `Metadata`, and resolves it": (
        "If it refuses the template, no request is sent. The handler takes its declaration from the properties"
    ),
    "The wording of refusals that are hard to provoke, such as those of a new account": (
        "Worded otherwise, such a refusal fails a create or update by name. A rollback or delete first retries it"
        " for five minutes"
    ),
    "CloudFormation says `does not exist` of a missing stack or resource": (
        "Worded otherwise, that fails an adoption or a rename check by name, before any write"
    ),
    "An update reaches a continuation whenever the attribute that it refers to has changed": (
        "CloudFormation has no other way to pass a value on. Otherwise the deploy ends early, and the work goes on"
    ),
    "A rollback updates continuations that the failed update had not reached": (
        "Otherwise it goes on in the background, as is tested for a rollback to a template without continuations"
    ),
    "A write shows within the time that the handler allows": "That is a number, which `Timings` sets",
    "A custom AMI is exempt from Batch's refusal of Amazon Linux 2": (
        "Otherwise Batch refuses the create, and the deploy fails with its reason"
    ),
    "Given both image types, Batch uses the NVIDIA image for GPU instances": "No instance runs in the test cloud",
    "A disabled Batch environment on EKS reports fewer `desiredvCpus` as its nodes go": (
        "Otherwise a delete waits for all jobs on EKS, until its timeout"
    ),
    "Batch merges an update of Managed Instances member by member, and overwrites `capacityTags` whole": (
        "Otherwise the update fails by name, when the setting does not read back"
    ),
    "Batch on EKS needs no more of the caller's EKS permissions than the provider has": (
        "Otherwise the create fails with the denied action"
    ),
    "EMR keeps as many core nodes in a fleet as HDFS keeps copies, as it does in a group": (
        "Otherwise a shrink is refused that would have worked, before any write"
    ),
    "EMR may refuse managed scaling with equal limits, and a new fleet without capacity": (
        "The library warns of the first and never sends the second, so either reading does no harm"
    ),
}
"""Further assumptions, each with the reason why the test cloud cannot, or need not, do the opposite."""
