"""The members of EMR's API that no field is bound to, and why."""

from __future__ import annotations

from ...model.members import Ignored, Members, UsedBy

_CLUSTER_NOT_YET = (
    "LogEncryptionKmsKeyId AutoScalingRole ScaleDownBehavior RepoUpgradeOnBoot KerberosAttributes OSReleaseLabel "
    "EbsRootVolumeIops EbsRootVolumeThroughput ExtendedSupport MonitoringConfiguration SessionEnabled"
)
_TYPE_NOT_YET = "BidPrice BidPriceAsPercentageOfOnDemandPrice CustomAmiId Priority"

MEMBERS = Members(
    service="emr",
    create="RunJobFlow",
    describe="DescribeCluster",
    description="Cluster",
    unbound={
        # The cluster
        "RunJobFlowInput": {
            Ignored.DEPRECATED: "AmiVersion SupportedProducts NewSupportedProducts",
            Ignored.NOT_YET: f"{_CLUSTER_NOT_YET} AdditionalInfo StepExecutionRoleArn PlacementGroupConfigs",
        },
        "JobFlowInstancesConfig": {
            UsedBy("launch"): "Ec2SubnetIds",
            Ignored.DEPRECATED: "HadoopVersion",
            Ignored.NOT_YET: "Placement MasterInstanceType SlaveInstanceType InstanceCount",
        },
        "Cluster": {
            UsedBy("manager"): "Id ClusterArn MasterPublicDnsName",
            UsedBy("details"): "InstanceCollectionType",
            Ignored.DEPRECATED: "RequestedAmiVersion RunningAmiVersion",
            Ignored.STATUS: "Status NormalizedInstanceHours",
            Ignored.SERVICE: "OutpostArn",
            Ignored.NOT_YET: f"{_CLUSTER_NOT_YET} PlacementGroups",
        },
        "Ec2InstanceAttributes": {
            UsedBy("model"): "Ec2SubnetId",
            Ignored.STATUS: "Ec2AvailabilityZone",
            Ignored.NOT_YET: "RequestedEc2AvailabilityZones",
        },
        "Application": {Ignored.NOT_YET: "Version Args AdditionalInfo"},
        "Tag": {UsedBy("model"): "Key Value"},
        # Settings with a call of their own
        "ModifyClusterInput": {UsedBy("settings"): "ClusterId", Ignored.NOT_YET: "ExtendedSupport"},
        "PutAutoTerminationPolicyInput": {UsedBy("settings"): "ClusterId"},
        "RemoveAutoTerminationPolicyInput": {UsedBy("settings"): "ClusterId"},
        "SetKeepJobFlowAliveWhenNoStepsInput": {UsedBy("settings"): "JobFlowIds"},
        "SetTerminationProtectionInput": {UsedBy("settings"): "JobFlowIds"},
        "SetUnhealthyNodeReplacementInput": {UsedBy("settings"): "JobFlowIds"},
        "SetVisibleToAllUsersInput": {UsedBy("settings"): "JobFlowIds"},
        # Managed scaling
        "PutManagedScalingPolicyInput": {UsedBy("scaling"): "ClusterId ManagedScalingPolicy"},
        "RemoveManagedScalingPolicyInput": {UsedBy("scaling"): "ClusterId"},
        "ManagedScalingPolicy": {Ignored.NOT_YET: "UtilizationPerformanceIndex ScalingStrategy"},
        "ComputeLimits": {UsedBy("scaling"): "UnitType"},
        # Instance groups
        "AddInstanceGroupsInput": {UsedBy("groups"): "JobFlowId InstanceGroups"},
        "ModifyInstanceGroupsInput": {UsedBy("groups"): "ClusterId InstanceGroups"},
        "ListInstanceGroupsOutput": {UsedBy("details"): "Marker"},
        "InstanceGroupConfig": {
            UsedBy("groups"): "InstanceRole Configurations",
            Ignored.NOT_YET: "BidPrice AutoScalingPolicy CustomAmiId",
        },
        "InstanceGroupModifyConfig": {
            UsedBy("groups"): "InstanceGroupId InstanceCount",
            UsedBy("reconfiguration"): "ReconfigurationType Configurations",
            Ignored.SERVICE: "EC2InstanceIdsToTerminate",
            Ignored.NOT_YET: "ShrinkPolicy",
        },
        "InstanceGroup": {
            UsedBy("groups"): "Id InstanceGroupType RunningInstanceCount",
            UsedBy("reconfiguration"): (
                "Configurations ConfigurationsVersion LastSuccessfullyAppliedConfigurations "
                "LastSuccessfullyAppliedConfigurationsVersion"
            ),
            Ignored.STATUS: "Status",
            Ignored.NOT_YET: "BidPrice EbsOptimized ShrinkPolicy AutoScalingPolicy CustomAmiId",
        },
        "EbsConfiguration": {Ignored.NOT_YET: "EbsOptimized"},
        "EbsBlockDevice": {Ignored.SERVICE: "Device"},
        # Instance fleets
        "AddInstanceFleetInput": {UsedBy("fleets"): "ClusterId InstanceFleet"},
        "ModifyInstanceFleetInput": {UsedBy("fleets"): "ClusterId InstanceFleet"},
        "ListInstanceFleetsOutput": {UsedBy("details"): "Marker"},
        "InstanceFleetConfig": {
            UsedBy("fleets"): "Name InstanceFleetType",
            Ignored.NOT_YET: "LaunchSpecifications ResizeSpecifications Context",
        },
        "InstanceFleetModifyConfig": {
            UsedBy("fleets"): "InstanceFleetId TargetOnDemandCapacity TargetSpotCapacity",
            UsedBy("reconfiguration"): "InstanceTypeConfigs",
            Ignored.NOT_YET: "ResizeSpecifications Context",
        },
        "InstanceFleet": {
            UsedBy("fleets"): "Id ProvisionedOnDemandCapacity ProvisionedSpotCapacity",
            UsedBy("sizing"): "Name",
            UsedBy("details"): "InstanceFleetType",
            Ignored.STATUS: "Status",
            Ignored.NOT_YET: "LaunchSpecifications ResizeSpecifications Context",
        },
        "InstanceTypeConfig": {UsedBy("fleets"): "EbsConfiguration Configurations", Ignored.NOT_YET: _TYPE_NOT_YET},
        "InstanceTypeSpecification": {
            UsedBy("reconfiguration"): "Configurations",
            Ignored.NOT_YET: f"{_TYPE_NOT_YET} EbsOptimized",
        },
        # Bootstrap actions and steps
        "ListBootstrapActionsOutput": {UsedBy("details"): "Marker"},
        "AddJobFlowStepsInput": {UsedBy("steps"): "JobFlowId Steps", Ignored.NOT_YET: "ExecutionRoleArn"},
        "ListStepsOutput": {UsedBy("details"): "Marker"},
        "StepConfig": {Ignored.NOT_YET: "StepMonitoringConfiguration"},
        "HadoopJarStepConfig": {Ignored.NOT_YET: "Properties"},
        "HadoopStepConfig": {Ignored.NOT_YET: "Properties"},
        "StepSummary": {
            Ignored.STATUS: "Status",
            UsedBy("running_steps"): "Id",
            Ignored.NOT_YET: "LogUri EncryptionKeyArn",
        },
    },
)
