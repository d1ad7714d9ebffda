"""An SSM parameter with an EMR cluster's id, which stays valid when the cluster is replaced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from aws_cdk import Stack
from aws_cdk import aws_iam as iam
from constructs import Construct

from cdk_settle_handlers.model.markers import LOGICAL_ID_TAG, STACK_ID_TAG
from cdk_settle_handlers.model.types import PropertyLocation, StringType

from ..props.tokens import is_cdk_token, replace_tokens_with_unknown
from ..resource.base import CustomResourceConstruct
from .interface import ADD_STEPS_IAM_ACTIONS, READ_CLUSTER_IAM_ACTIONS

if TYPE_CHECKING:
    from aws_cdk import aws_ssm as ssm

_CLUSTER_REFERENCE_CONSTRUCT_ID = "Reference"
_SSM_PARAMETER_NAME_FORMAT = StringType(
    r"(?!/?(?i:aws|ssm))([\w.-]{1,900}|(/[\w.-]{1,900}){1,15})",
    "letters, digits and _.- or a path of those such as /data/cluster-id, not beginning with aws or ssm",
)


class EmrClusterReferenceBase(Construct):
    """The SSM parameter and the grants of an `EmrClusterReference`."""

    def __init__(self, cluster: CustomResourceConstruct, cluster_id: str, parameter_name: str | None) -> None:
        from aws_cdk import aws_ssm as ssm  # The module is slow to import and rarely needed.

        if cluster.node.try_find_child(_CLUSTER_REFERENCE_CONSTRUCT_ID):
            raise cluster._props_error("it has a stable reference already: use the one that the first call returned")
        with cluster._errors_with_construct_path():
            if parameter_name is not None:
                _SSM_PARAMETER_NAME_FORMAT.decode(
                    replace_tokens_with_unknown(parameter_name), PropertyLocation("parameter_name")
                )
        super().__init__(cluster, _CLUSTER_REFERENCE_CONSTRUCT_ID)
        self._cluster, self._name = cluster, parameter_name
        self._parameter = ssm.StringParameter(
            self,
            "Parameter",
            parameter_name=parameter_name,
            # CDK must know whether the name starts with a slash. A name that is a token is assumed to start with one.
            simple_name=False if is_cdk_token(parameter_name) else None,
            string_value=cluster_id,
            description="The id of the current EMR cluster",
        )
        cluster._stable_ids.keep_logical_ids(self)

    @property
    def parameter(self) -> ssm.IStringParameter:
        """The SSM parameter that holds the id of the current cluster."""
        return self._parameter

    @property
    def parameter_name(self) -> str:
        """The name of the SSM parameter. Read the parameter when a job starts, and not at deploy time."""
        return self._name or self._parameter.parameter_name

    def grant_add_steps(self, grantee: iam.IGrantable) -> iam.Grant:
        """Allow `grantee` to read the parameter, and to add, follow and cancel steps on whichever cluster it names."""
        return self._grant_actions_and_parameter_read(grantee, ADD_STEPS_IAM_ACTIONS)

    def grant_read(self, grantee: iam.IGrantable) -> iam.Grant:
        """Allow `grantee` to read the parameter, and to describe whichever cluster it names."""
        return self._grant_actions_and_parameter_read(grantee, READ_CLUSTER_IAM_ACTIONS)

    def _grant_actions_and_parameter_read(self, grantee: iam.IGrantable, actions: Sequence[str]) -> iam.Grant:
        stack = Stack.of(self)
        # A replaced cluster has the same marker tags, so a job can still follow a step that it started there.
        markers = {STACK_ID_TAG: stack.stack_id, LOGICAL_ID_TAG: self._cluster._resource.logical_id}
        on_the_cluster = iam.Grant.add_to_principal(
            grantee=grantee,
            actions=[f"elasticmapreduce:{action}" for action in actions],
            resource_arns=[stack.format_arn(service="elasticmapreduce", resource="cluster", resource_name="*")],
            conditions={"StringEquals": {f"aws:ResourceTag/{key}": value for key, value in markers.items()}},
        )
        return on_the_cluster.combine(self._parameter.grant_read(grantee))
