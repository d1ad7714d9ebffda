from dataclasses import replace

import pytest

VALIDATION, BAD_REQUEST = "ValidationException", "InvalidRequestException"
SPARK = [{"Classification": "spark-defaults", "Properties": {"a": "1"}}]


def group(role, count, **fields):
    return {"InstanceRole": role, "InstanceCount": count, "InstanceType": "m5.xlarge", **fields}


def fleet(role):
    types = [{"InstanceType": "m5.xlarge"}]
    return {"InstanceFleetType": role, "TargetOnDemandCapacity": 1, "InstanceTypeConfigs": types}


def step(name, action="CONTINUE"):
    return {"Name": name, "ActionOnFailure": action, "HadoopJarStep": {"Jar": "command-runner.jar"}}


@pytest.fixture
def emr(once):
    return once("emr")


@pytest.fixture
def launch(cloud, account, emr):
    def launch(wait=1, instances=(), **fields):
        defaults = {
            "InstanceGroups": [group("MASTER", 1), group("CORE", 2)],
            "KeepJobFlowAliveWhenNoSteps": True,
            "Ec2SubnetId": account.subnet,
        }
        request = {"Name": "c", "ReleaseLabel": "emr-7.5.0", "JobFlowRole": "profile", "ServiceRole": "role", **fields}
        cluster_id = emr.run_job_flow(Instances={**defaults, **dict(instances)}, **request)["JobFlowId"]
        cloud.clock.advance(wait)
        return cluster_id

    return launch


def describe(cloud, cluster_id):
    return cloud.emr.describe_cluster(ClusterId=cluster_id)["Cluster"]


def outcome(cloud, cluster_id):
    status = describe(cloud, cluster_id)["Status"]
    return status["State"], status["StateChangeReason"].get("Code")


def core(cloud, cluster_id):
    groups = cloud.emr.list_instance_groups(ClusterId=cluster_id)["InstanceGroups"]
    return next(each for each in groups if each["InstanceGroupType"] == "CORE")


def test_a_cluster_from_starting_to_forgotten(cloud, emr, launch, refused):
    cluster = launch(wait=2, Steps=[step("s")], instances={"TerminationProtected": True})
    with refused(VALIDATION, "termination protected"):
        emr.terminate_job_flows(JobFlowIds=[cluster])
    emr.set_termination_protection(JobFlowIds=[cluster], TerminationProtected=False)
    emr.terminate_job_flows(JobFlowIds=[cluster])
    assert [each.status for each in cloud.live_resources()] == ["TERMINATING"]
    cloud.clock.advance(1)
    states = [state for _, state in cloud.status_history(cluster)]
    assert states == ["STARTING", "BOOTSTRAPPING", "RUNNING", "WAITING", "TERMINATING", "TERMINATED"]
    with refused(BAD_REQUEST, "may not be modified"):
        emr.add_tags(ResourceId=cluster, Tags=[{"Key": "k"}])

    cloud.faults.emr_forget(cluster)
    with refused(BAD_REQUEST, "Cluster id .* is not valid"):
        describe(cloud, cluster)
    with refused(VALIDATION, "Specified job flow ID not valid"):
        emr.terminate_job_flows(JobFlowIds=[cluster])


def test_how_a_cluster_reads_back(cloud, emr, launch):
    volumes = [{"VolumeSpecification": {"VolumeType": "gp3", "SizeInGB": 64}, "VolumesPerInstance": 3}]
    groups = [group("MASTER", 3), group("CORE", 2, EbsConfiguration={"EbsBlockDeviceConfigs": volumes})]
    cluster = launch(
        LogUri="s3://b/logs",
        Applications=[{"Name": "Spark"}],
        BootstrapActions=[{"Name": "b", "ScriptBootstrapAction": {"Path": "s3://b/b.sh"}}],
        instances={"InstanceGroups": groups, "KeepJobFlowAliveWhenNoSteps": False},
    )
    emr.set_visible_to_all_users(JobFlowIds=[cluster], VisibleToAllUsers=False)

    found = describe(cloud, cluster)
    assert (found["LogUri"], found["Applications"][0]["Version"]) == ("s3n://b/logs/", "3.5.2")
    assert (found["TerminationProtected"], found["AutoTerminate"], found["VisibleToAllUsers"]) == (True, False, True)
    assert len(core(cloud, cluster)["EbsBlockDevices"]) == 3
    assert emr.list_bootstrap_actions(ClusterId=cluster)["BootstrapActions"][0]["ScriptPath"] == "s3://b/b.sh"


def test_listing_lags_and_pages_by_fifty(cloud, emr, launch):
    cloud.timings = replace(cloud.timings, listing_lag=20)
    start = cloud.clock.now()
    launched = [launch(wait=0) for _ in range(51)]
    cloud.clock.advance(19)
    assert emr.list_clusters()["Clusters"] == []
    cloud.clock.advance(1)
    pages = [[each["Id"] for each in page["Clusters"]] for page in emr.get_paginator("list_clusters").paginate()]
    assert [len(page) for page in pages] == [50, 1]
    assert pages[0] + pages[1] not in (launched, launched[::-1])
    assert emr.list_clusters(CreatedAfter=start + 1)["Clusters"] == []
    assert emr.list_clusters(ClusterStates=["STARTING"])["Clusters"] == []


def test_refused_launches(cloud, launch, refused):
    idle = {"AutoTerminationPolicy": {"IdleTimeout": 60}}
    for fields, message in [
        ({"instances": {"InstanceGroups": [group("MASTER", 2)]}}, "1 or 3"),
        ({"instances": {"InstanceFleets": [fleet("MASTER")]}}, "exactly one"),
        ({"instances": {"Ec2SubnetId": "subnet-0"}}, "subnet-0"),
        ({"JobFlowRole": "none"}, "Invalid InstanceProfile"),
        ({"ReleaseLabel": "emr-6.0.0", **idle}, "Auto-termination is not available"),
        ({"ReleaseLabel": "emr-6.14.0", "EbsRootVolumeIops": 4000}, "Root volume performance"),
        ({"KerberosAttributes": {"Realm": "A", "KdcAdminPassword": "b"}}, "require a security configuration"),
        ({"ScaleDownBehavior": "TERMINATE_AT_INSTANCE_HOUR"}, "not supported for release"),
        ({"PlacementGroupConfigs": [{"InstanceRole": "MASTER"}]}, "multiple master cluster"),
        ({"MonitoringConfiguration": {"CloudWatchLogConfiguration": {"Enabled": True}}}, "CloudWatch logging"),
        ({"ReleaseLabel": "emr-5.27.0", "StepConcurrencyLevel": 2}, "Step concurrency"),
        ({"SecurityConfiguration": "none"}, "does not exist"),
    ]:
        with refused(VALIDATION, message):
            launch(**fields)
    assert cloud.live_resources() == []


def test_a_new_instance_profile_is_refused_in_two_ways(cloud, launch, refused):
    cloud.timings = replace(cloud.timings, iam_lag=10)
    for code, message in [(VALIDATION, "Invalid InstanceProfile"), ("AccessDeniedException", "Failed to authorize")]:
        with refused(code, message):
            launch()
        cloud.clock.advance(5)
    assert outcome(cloud, launch()) == ("WAITING", None)


def test_the_ways_in_which_a_cluster_ends_or_hangs(cloud, account, emr, launch):
    def ending(**fields):
        return outcome(cloud, launch(wait=10, **fields))

    failed = "TERMINATED_WITH_ERRORS"
    pair = {"EmrManagedMasterSecurityGroup": account.groups[0], "EmrManagedSlaveSecurityGroup": account.groups[1]}
    assert ending(instances={"KeepJobFlowAliveWhenNoSteps": False}) == ("TERMINATED", "ALL_STEPS_COMPLETED")
    assert ending(ServiceRole="none") == ending(instances=pair) == (failed, "VALIDATION_ERROR")
    cloud.faults.emr_bootstrap_fails()
    assert ending() == (failed, "BOOTSTRAP_FAILURE")
    cloud.faults.emr_step_fails()
    assert ending(Steps=[step("s", "TERMINATE_CLUSTER")]) == (failed, "STEP_FAILURE")
    cloud.faults.next_never_settles("emr")
    hanging = launch(wait=10_000)
    assert outcome(cloud, hanging) == ("STARTING", None)
    emr.terminate_job_flows(JobFlowIds=[hanging])
    cloud.clock.advance(1)
    assert cloud.live_resources() == []


def test_a_failed_step_cancels_the_rest(cloud, emr, launch):
    cluster = launch()
    cloud.faults.emr_step_fails("b")
    emr.add_job_flow_steps(JobFlowId=cluster, Steps=[step("a"), step("b", "CANCEL_AND_WAIT"), step("c")])
    cloud.clock.advance(3)
    steps = emr.list_steps(ClusterId=cluster)["Steps"]
    assert [each["Status"]["State"] for each in steps] == ["CANCELLED", "FAILED", "COMPLETED"]


def test_groups_resize_suspend_reconfigure_and_revert(cloud, emr, launch, refused):
    def modify(**change):
        emr.modify_instance_groups(ClusterId=cluster, InstanceGroups=[{"InstanceGroupId": group_id, **change}])
        during = core(cloud, cluster)["Status"]["State"]
        cloud.clock.advance(1)
        return during, core(cloud, cluster)["Status"]["State"], core(cloud, cluster)["RunningInstanceCount"]

    cluster = launch(wait=0)
    group_id = core(cloud, cluster)["Id"]
    with refused(VALIDATION, "may only be modified when the cluster is running or waiting"):
        modify(InstanceCount=3)
    cloud.clock.advance(1)
    cloud.faults.emr_resize_suspends()
    assert modify(InstanceCount=9) == ("RESIZING", "SUSPENDED", 2)
    assert modify(InstanceCount=3) == ("RESIZING", "RUNNING", 3)
    assert modify(Configurations=SPARK) == ("RECONFIGURING", "RUNNING", 3)
    cloud.faults.emr_reconfiguration_fails()
    modify(Configurations=[])
    cloud.faults.emr_scale(cluster, 6)

    found = core(cloud, cluster)
    assert (found["Configurations"], found["RunningInstanceCount"]) == (SPARK, 6)
    assert (found["ConfigurationsVersion"], found["LastSuccessfullyAppliedConfigurationsVersion"]) == (2, 1)
    for _ in range(2):
        emr.add_instance_groups(JobFlowId=cluster, InstanceGroups=[group("TASK", 1, Name="same")])
    groups = emr.list_instance_groups(ClusterId=cluster)["InstanceGroups"]
    assert [each["Status"]["State"] for each in groups].count("PROVISIONING") == 2


def test_a_fleet_is_resized_with_both_targets(cloud, emr, launch, refused):
    cluster = launch(instances={"InstanceGroups": [], "InstanceFleets": [fleet("MASTER"), fleet("CORE")]})
    task = emr.add_instance_fleet(ClusterId=cluster, InstanceFleet=fleet("TASK"))["InstanceFleetId"]
    cloud.clock.advance(1)
    change = {"InstanceFleetId": task, "TargetOnDemandCapacity": 2}
    with refused(VALIDATION, "should have both"):
        emr.modify_instance_fleet(ClusterId=cluster, InstanceFleet=change)
    with refused(BAD_REQUEST, "uses instance fleets"):
        core(cloud, cluster)
    emr.modify_instance_fleet(ClusterId=cluster, InstanceFleet={**change, "TargetSpotCapacity": 0})
    for state, capacity in [("RESIZING", 1), ("RUNNING", 2)]:
        (found,) = [
            each for each in emr.list_instance_fleets(ClusterId=cluster)["InstanceFleets"] if each["Id"] == task
        ]
        assert (found["Status"]["State"], found["ProvisionedOnDemandCapacity"]) == (state, capacity)
        cloud.clock.advance(1)


def test_a_fleet_is_reconfigured_by_instance_type_and_reverts_as_a_whole(cloud, emr, launch, refused):
    def found():
        return next(f for f in emr.list_instance_fleets(ClusterId=cluster)["InstanceFleets"] if f["Name"] == "core")

    def modify(*configs):
        change = {"InstanceFleetId": found()["Id"], "InstanceTypeConfigs": list(configs)}
        emr.modify_instance_fleet(ClusterId=cluster, InstanceFleet=change)
        cloud.clock.advance(2)
        return [
            (each.get("Configurations"), each["WeightedCapacity"]) for each in found()["InstanceTypeSpecifications"]
        ]

    m5, r5 = {"InstanceType": "m5.xlarge"}, {"InstanceType": "r5.xlarge", "WeightedCapacity": 2}
    fleets = [fleet("MASTER"), {**fleet("CORE"), "Name": "core", "InstanceTypeConfigs": [m5, r5]}]
    instances = {"InstanceGroups": [], "InstanceFleets": [{"Name": "primary", **each} for each in fleets]}
    cluster, other = launch(instances=instances), [{"Classification": "yarn-site", "Properties": {"b": "2"}}]

    assert modify({**m5, "Configurations": SPARK}, r5) == [(SPARK, 1), (None, 2)]
    assert [state for _, state in cloud.status_history(found()["Id"])][-2:] == ["RECONFIGURING", "RUNNING"]
    cloud.faults.emr_reconfiguration_fails()
    assert modify({**m5, "Configurations": other}, {**r5, "Configurations": other}) == [(SPARK, 1), (None, 2)]
    # Of an instance type's settings, only its configurations are kept when the request leaves them out.
    assert modify({**m5, "Configurations": []}, {"InstanceType": "r5.xlarge"}) == [(SPARK, 1), (None, 1)]
    with refused(VALIDATION, "all instance types"):
        modify({**m5, "Configurations": other})
    cluster = launch(ReleaseLabel="emr-5.20.0", instances=instances)
    with refused(VALIDATION, "Reconfiguration is not available"):
        modify({**m5, "Configurations": SPARK}, r5)


def test_policies_are_put_and_removed(emr, launch, refused):
    cluster = {"ClusterId": launch()}
    limits = {"UnitType": "Instances", "MinimumCapacityUnits": 1, "MaximumCapacityUnits": 6}
    with refused(VALIDATION, "unit type"):
        emr.put_managed_scaling_policy(
            **cluster, ManagedScalingPolicy={"ComputeLimits": {**limits, "UnitType": "InstanceFleetUnits"}}
        )
    for name, field, policy in [
        ("managed_scaling_policy", "ManagedScalingPolicy", {"ComputeLimits": limits}),
        ("auto_termination_policy", "AutoTerminationPolicy", {"IdleTimeout": 60}),
    ]:
        getattr(emr, f"put_{name}")(**cluster, **{field: policy})
        assert getattr(emr, f"get_{name}")(**cluster)[field] == policy
        getattr(emr, f"remove_{name}")(**cluster)
        assert field not in getattr(emr, f"get_{name}")(**cluster)


def test_security_groups_are_held_by_the_cluster_and_then_by_its_rules(cloud, account, emr, launch, refused):
    fields = ("EmrManagedMasterSecurityGroup", "EmrManagedSlaveSecurityGroup", "ServiceAccessSecurityGroup")
    extra = cloud.ec2.create_security_group(GroupName="x", Description="x", VpcId=account.vpc)["GroupId"]
    cluster = launch(
        instances={**dict(zip(fields, account.groups, strict=True)), "AdditionalMasterSecurityGroups": [extra]}
    )
    emr.terminate_job_flows(JobFlowIds=[cluster])
    with refused("DependencyViolation"):
        cloud.ec2.delete_security_group(GroupId=extra)
    cloud.clock.advance(1)
    cloud.ec2.delete_security_group(GroupId=extra)

    for group_id in account.groups:
        with refused("DependencyViolation"):
            cloud.ec2.delete_security_group(GroupId=group_id)
    for found in cloud.ec2.describe_security_groups(GroupIds=account.groups)["SecurityGroups"]:
        if found["IpPermissions"]:
            cloud.ec2.revoke_security_group_ingress(GroupId=found["GroupId"], IpPermissions=found["IpPermissions"])
        cloud.ec2.revoke_security_group_egress(GroupId=found["GroupId"], IpPermissions=found["IpPermissionsEgress"])
    for group_id in account.groups:
        cloud.ec2.delete_security_group(GroupId=group_id)


def test_ec2_shows_the_nodes_in_their_groups_from_their_launch_until_the_clusters_end(cloud, account, emr, launch):
    def roles_in(group_id):
        found = cloud.ec2.describe_instances(Filters=[{"Name": "instance.group-id", "Values": [group_id]}])
        tags = [{t["Key"]: t["Value"] for t in one["Instances"][0]["Tags"]} for one in found["Reservations"]]
        assert all(one["aws:elasticmapreduce:job-flow-id"] == cluster for one in tags)
        return [one["aws:elasticmapreduce:instance-group-role"] for one in tags]

    cloud.timings = replace(cloud.timings, emr_starting=100, emr_node_lag=30)
    fields = ("EmrManagedMasterSecurityGroup", "EmrManagedSlaveSecurityGroup", "ServiceAccessSecurityGroup")
    cluster = launch(instances=zip(fields, account.groups, strict=True))
    assert roles_in(account.groups[0]) == []

    cloud.clock.advance(30)
    assert [roles_in(one) for one in account.groups] == [["MASTER"], ["CORE"], []]

    emr.terminate_job_flows(JobFlowIds=[cluster])
    cloud.clock.advance(1)
    assert roles_in(account.groups[0]) == []


def test_the_tag_index_shows_a_cluster_late_and_keeps_it_after_its_end(cloud, emr, launch):
    def indexed(team):
        query = {"ResourceTypeFilters": ["elasticmapreduce:cluster"], "TagFilters": [{"Key": "team", "Values": [team]}]}
        found = cloud.client("resourcegroupstaggingapi").get_resources(**query)["ResourceTagMappingList"]
        return [one["ResourceARN"].rpartition("/")[2] for one in found]

    cloud.timings = replace(cloud.timings, tag_index_lag=60)
    cluster = launch(Tags=[{"Key": "team", "Value": "a"}])
    assert indexed("a") == []

    emr.terminate_job_flows(JobFlowIds=[cluster])
    cloud.clock.advance(60)
    assert (indexed("a"), indexed("b")) == ([cluster], [])


def test_the_tag_index_has_other_services_resources_too(cloud, launch):
    tags = [{"Key": "team", "Value": "a"}]
    cluster, topic = launch(Tags=tags), cloud.client("sns").create_topic(Name="alerts", Tags=tags)["TopicArn"]
    cloud.clock.advance(600)

    found = cloud.client("resourcegroupstaggingapi").get_resources(ResourceTypeFilters=["elasticmapreduce", "sns"])

    assert [one["ResourceARN"].rpartition("/")[2] for one in found["ResourceTagMappingList"]] == [cluster, topic]
