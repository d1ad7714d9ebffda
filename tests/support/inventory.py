"""What exists in a local cloud, for checks that a destroy left nothing."""

import jmespath

LISTINGS = [
    ("ec2", "describe_vpcs", "Vpcs[].VpcId"),
    ("ec2", "describe_subnets", "Subnets[].SubnetId"),
    ("ec2", "describe_route_tables", "RouteTables[].RouteTableId"),
    ("ec2", "describe_internet_gateways", "InternetGateways[].InternetGatewayId"),
    ("ec2", "describe_nat_gateways", "NatGateways[?State != 'deleted'].NatGatewayId"),
    ("ec2", "describe_addresses", "Addresses[].AllocationId"),
    ("ec2", "describe_security_groups", "SecurityGroups[].GroupId"),
    ("ec2", "describe_security_group_rules", "SecurityGroupRules[].SecurityGroupRuleId"),
    ("ec2", "describe_vpc_endpoints", "VpcEndpoints[].VpcEndpointId"),
    ("ec2", "describe_launch_templates", "LaunchTemplates[].LaunchTemplateId"),
    ("ec2", "describe_key_pairs", "KeyPairs[].KeyName"),
    ("ec2", "describe_tags", "Tags[].ResourceId"),
    ("autoscaling", "describe_auto_scaling_groups", "AutoScalingGroups[].AutoScalingGroupName"),
    ("elbv2", "describe_load_balancers", "LoadBalancers[].LoadBalancerArn"),
    ("elbv2", "describe_target_groups", "TargetGroups[].TargetGroupArn"),
    ("servicediscovery", "list_namespaces", "Namespaces[].Id"),
    ("route53", "list_hosted_zones", "HostedZones[].Id"),
    ("iam", "list_roles", "Roles[].RoleName"),
    ("iam", "list_instance_profiles", "InstanceProfiles[].InstanceProfileName"),
    ("logs", "describe_log_groups", "logGroups[].logGroupName"),
    ("cloudwatch", "describe_alarms", "MetricAlarms[].AlarmName"),
    ("s3", "list_buckets", "Buckets[].Name"),
    ("cloudformation", "list_exports", "Exports[].Name"),
    ("cloudformation", "describe_stacks", "Stacks[].StackName"),
    ("emr", "list_security_configurations", "SecurityConfigurations[].Name"),
]


def inventory(cloud):
    found = {method: jmespath.search(path, getattr(cloud.client(name), method)()) for name, method, path in LISTINGS}
    scaling, kms = cloud.client("application-autoscaling"), cloud.client("kms")
    keys = [kms.describe_key(KeyId=key["KeyId"])["KeyMetadata"] for key in kms.list_keys()["Keys"]]
    return found | {
        "strict": cloud.live_resources(),
        "keys": [key["KeyId"] for key in keys if key["KeyState"] == "Enabled" and key["KeyManager"] == "CUSTOMER"],
        "policies": [policy["Arn"] for policy in cloud.client("iam").list_policies(Scope="Local")["Policies"]],
        "targets": scaling.describe_scalable_targets(ServiceNamespace="ecs")["ScalableTargets"],
        "scaling": scaling.describe_scaling_policies(ServiceNamespace="ecs")["ScalingPolicies"],
    }
