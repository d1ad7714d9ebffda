"""The members of Batch's API that no field is bound to, and why."""

from __future__ import annotations

from ...model.members import Ignored, Members, UsedBy

_RESOURCES_NOT_YET = "ec2KeyPair placementGroup scalingPolicy managedInstancesProvider capacityTags"

MEMBERS = Members(
    service="batch",
    create="CreateComputeEnvironment",
    describe="DescribeComputeEnvironments",
    description="computeEnvironments",
    unbound={
        "CreateComputeEnvironmentRequest": {Ignored.NOT_YET: "eksConfiguration context ecsSettings"},
        "UpdateComputeEnvironmentRequest": {
            UsedBy("manager"): "computeEnvironment",
            Ignored.NOT_YET: "eksConfiguration context ecsSettings",
        },
        "DescribeComputeEnvironmentsResponse": {Ignored.STATUS: "nextToken"},
        "ComputeEnvironmentDetail": {
            UsedBy("manager"): "computeEnvironmentArn ecsClusterArn status statusReason",
            Ignored.STATUS: "type containerOrchestrationType",
            Ignored.SERVICE: "uuid",
            Ignored.NOT_YET: "eksConfiguration context ecsSettings",
        },
        "ComputeResource": {
            Ignored.DEPRECATED: "imageId",
            Ignored.SERVICE: "desiredvCpus",
            Ignored.NOT_YET: f"{_RESOURCES_NOT_YET} spotIamFleetRole",
        },
        "ComputeResourceUpdate": {
            Ignored.DEPRECATED: "imageId",
            Ignored.SERVICE: "desiredvCpus",
            Ignored.NOT_YET: f"{_RESOURCES_NOT_YET} updateToLatestImageVersion",
        },
        "LaunchTemplateSpecification": {Ignored.NOT_YET: "overrides userdataType"},
        "Ec2Configuration": {
            Ignored.STATUS: "batchImageStatus",
            Ignored.NOT_YET: "imageIdOverride imageKubernetesVersion",
        },
    },
)
