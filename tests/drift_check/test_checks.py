"""From the schedule to the alarm and the topic, with every call held to the function's role."""

import pytest
from aws_cdk import CfnCondition, Duration, Fn, NestedStack, TimeZone
from aws_cdk import aws_kms as kms
from aws_cdk.aws_scheduler import ScheduleExpression

from cdk_settle import BatchFargateEnvironment, DriftCheck, EcsCluster, EmrCluster
from cdk_settle_handlers.drift_check.protocol import LAMBDA_TIMEOUT
from tests.support.kinds import describe_cluster
from tests.support.templates import Kit

HOUR, DAY = 3600, 86_400
DAILY = ScheduleExpression.rate(Duration.days(1))
WEEKDAYS = ScheduleExpression.cron(minute="30", hour="8", week_day="MON-FRI", time_zone=TimeZone.EUROPE_BERLIN)


def web(kit):
    EcsCluster(kit.stack, "Web", cluster_name="web")


def web_and_jobs(kit):
    web(kit)
    BatchFargateEnvironment(kit.stack, "Jobs", compute_environment_name="jobs")


def set_insights(cloud, value="enabled", cluster="web"):
    cloud.ecs.update_cluster_settings(cluster=cluster, settings=[{"name": "containerInsights", "value": value}])


def insights(cloud, cluster="web"):
    return describe_cluster(cloud, cluster)["settings"][0]["value"]


def test_drift_is_told_and_alarms_until_it_is_gone_and_a_destroy_leaves_nothing(cloud, watched):
    watched.deploy(web, topic_props=lambda kit: {"master_key": kms.Key(kit.stack, "Key")})
    watched.next_check()
    assert (watched.has_ever_alarmed(), watched.messages()) == (False, [])

    set_insights(cloud)
    assert watched.next_check() == []

    (message,) = watched.messages()
    assert message["Subject"] == "Drift found: App"
    assert 'container_insights is "enabled", declared "disabled"' in message["Message"]
    assert (watched.alarms(), insights(cloud)) == (["Drifted"], "enabled")

    set_insights(cloud, "disabled")
    watched.next_check()
    assert (watched.alarms(), watched.messages(), watched.drift_counts()[-3:]) == ([], [], [0, 1, 0])

    watched.stack.delete()
    alarms = cloud.client("cloudwatch").describe_alarms(AlarmTypes=["MetricAlarm", "CompositeAlarm"])
    assert alarms["MetricAlarms"] + alarms["CompositeAlarms"] == []
    assert cloud.client("scheduler").list_schedules()["Schedules"] == []
    assert cloud.client("lambda").list_functions()["Functions"] == []
    assert cloud.client("logs").describe_log_groups()["logGroups"] == []


@pytest.mark.parametrize(("schedule", "gap"), [(DAILY, DAY), (WEEKDAYS, 3 * DAY)], ids=["daily", "weekdays"])
def test_the_alarm_holds_between_rare_checks_and_goes_off_when_they_stop(cloud, world, watched, schedule, gap):
    world.iam_policy_propagation_seconds = 20
    watched.deploy(web, schedule=schedule)
    world.run_for(2 * gap + DAY)
    assert not watched.has_ever_alarmed()

    set_insights(cloud)
    watched.next_check()
    world.run_for(23 * HOUR)
    assert watched.alarms() == ["Drifted"]

    set_insights(cloud, "disabled")
    watched.next_check()
    watched.messages()
    scheduler = cloud.client("scheduler")
    scheduler.delete_schedule(Name=scheduler.list_schedules()["Schedules"][0]["Name"])
    world.run_for(gap + 6 * HOUR)
    assert watched.alarms() == ["Silent"]
    assert "A drift check is overdue" in watched.message()


def test_a_check_that_was_never_invoked_alarms(cloud, world, watched):
    template = watched.template(web)
    (schedule,) = (one for one in template["Resources"].values() if one["Type"] == "AWS::Scheduler::Schedule")
    schedule["Properties"]["State"] = "DISABLED"
    assert watched.stack.deploy(template).ok

    world.run_for(1.5 * HOUR)

    assert watched.alarms() == ["Silent"]


def test_a_more_frequent_schedule_does_not_find_the_last_check_overdue(world, watched):
    watched.deploy(web, schedule=DAILY)
    world.run_for(20 * HOUR)

    watched.deploy(web, schedule=ScheduleExpression.cron(minute="0"))
    world.run_for(2 * HOUR)

    assert not watched.has_ever_alarmed()


def test_a_check_that_times_out_alarms_until_one_succeeds(world, watched):
    watched.deploy(web, schedule=DAILY)
    recover = world.kill_every_invocation()
    watched.next_check()
    world.run_for(120)
    assert watched.alarms() == ["Failed"]

    recover()
    watched.next_check()
    world.run_for(HOUR)  # An alarm that spans more than a day is evaluated by the hour.
    assert watched.alarms() == []


def test_a_partial_result_says_what_it_lacks_and_alarms(cloud, watched):
    watched.deploy(web_and_jobs)
    set_insights(cloud)
    cloud.faults.fail_next("batch", "DescribeComputeEnvironments", "AccessDeniedException", "an SCP denies it")

    watched.next_check()

    lacking, found = watched.message().split("Drifted:")
    assert "Not checked:\n  Jobs" in lacking
    assert "DescribeComputeEnvironments failed with AccessDeniedException: an SCP denies it" in lacking
    assert ("container_insights" in found, watched.alarms()) == (True, ["Drifted", "Failed"])

    cloud.faults.fail_next("ecs", "DescribeClusters", "AccessDeniedException", times=2)
    watched.next_check()
    assert watched.alarms() == ["Drifted", "Failed"], "what was not read must not count as free of drift"


def test_a_check_that_is_throttled_to_its_end_still_reports(cloud, world, watched):
    watched.deploy(web_and_jobs)
    cloud.faults.fail_next("batch", "DescribeComputeEnvironments", "TooManyRequestsException", times=1000)

    watched.next_check()

    assert "Not checked:\n  JobsDF1CC2D4: DescribeComputeEnvironments failed with TooMany" in watched.message()
    assert (watched.alarms(), world.invocations[-1].killed) == (["Failed"], False)


def test_a_check_that_runs_out_of_time_still_reports(cloud, world, watched):
    def answer_slowly(call):
        if call.service == "ecs":
            cloud.clock.sleep(LAMBDA_TIMEOUT - 100)

    watched.deploy(web_and_jobs)
    cloud.before_call.append(answer_slowly)

    watched.next_check()

    assert "the check ran out of time" in watched.message()
    assert (watched.alarms(), world.invocations[-1].killed) == (["Failed"], False)


def test_a_topic_that_cannot_be_told_alarms_beside_the_drift(cloud, watched):
    watched.deploy(web)
    set_insights(cloud)
    cloud.faults.fail_next("sns", "Publish", "KMSAccessDenied")

    watched.next_check()

    assert watched.alarms() == ["Drifted", "Failed"]


def test_a_deploy_succeeds_though_no_metric_can_be_published_and_the_alarm_says_so(cloud, watched):
    cloud.faults.fail_next("cloudwatch", "PutMetricData", "AccessDenied", status=403, times=1000)

    watched.deploy(web)

    assert "Silent" in watched.alarms()


def test_nothing_is_told_or_repaired_during_a_deploy(cloud, world, watched):
    def web_and_spark(kit):
        web(kit)
        EmrCluster(kit.stack, "Spark", release_label="emr-7.5.0")

    props = {"schedule": ScheduleExpression.rate(Duration.minutes(2)), "fix": True}
    watched.deploy(web, **props)
    deploy = watched.stack.start_deploy(watched.template(web_and_spark, **props))
    set_insights(cloud)
    before = len(world.invocations)

    assert world.wait_for_operation(deploy).ok

    assert sum("skipped during a deploy" in str(one.output) for one in world.invocations[before:]) > 2
    assert (insights(cloud), watched.messages()) == ("enabled", [])
    world.run_for(600)
    assert (insights(cloud), watched.has_ever_alarmed()) == ("disabled", False)


def test_a_deploy_that_begins_within_a_check_stops_its_repair(cloud, world, watched):
    watched.deploy(web, fix=True)
    set_insights(cloud)
    changed = watched.template(web_and_jobs, fix=True)

    def begin_a_deploy(call):
        if (call.principal, call.operation) == ("check", "DescribeClusters"):
            cloud.after_call.remove(begin_a_deploy)
            watched.stack.start_deploy(changed)

    cloud.after_call.append(begin_a_deploy)

    assert (watched.next_check(), watched.messages(), watched.has_ever_alarmed()) == ([], [], False)


def test_a_stack_that_is_stuck_in_a_deploy_alarms_in_the_end(world, watched):
    watched.deploy(web, schedule=DAILY)
    world.seconds_per_native_resource = 10 * DAY
    watched.stack.start_deploy(watched.template(web_and_jobs, schedule=DAILY))

    world.run_for(3 * DAY + HOUR)

    assert watched.alarms() == ["Failed"]
    assert "stack App: it is still UPDATE_IN_PROGRESS, 72 hours into a deploy" in watched.message()


def test_nested_stacks_are_checked_and_repaired_at_any_depth(cloud, watched):
    def nested(kit):
        outer = NestedStack(kit.stack, "Outer")
        EcsCluster(NestedStack(outer, "Inner"), "Web", cluster_name="web")
        absent = NestedStack(outer, "Absent")
        EcsCluster(absent, "Web")
        never = CfnCondition(outer, "Never", expression=Fn.condition_equals("a", "b"))
        absent.nested_stack_resource.cfn_options.condition = never
        kms.Key(NestedStack(kit.stack, "NoneOfOurs"), "Key")

    watched.deploy(nested, fix=True)
    set_insights(cloud)

    assert watched.next_check() == ["UpdateCluster"]

    assert "/InnerNestedStack" in watched.message()
    assert (insights(cloud), watched.has_ever_alarmed()) == ("disabled", False)


def test_a_check_in_a_nested_stack_leaves_its_parent_alone_and_waits_for_its_deploy(cloud, world, watched):
    def template(*more):
        kit = Kit()
        child = NestedStack(kit.stack, "Child")
        DriftCheck(child, "Drift", fix=True)
        EcsCluster(child, "Web", cluster_name="web")
        for name in ("parent", *more):
            EcsCluster(kit.stack, name, cluster_name=name)
        return watched.published(kit)

    assert watched.stack.deploy(template()).ok
    world.run_for(120)
    cloud.faults.next_never_settles("ecs")
    world.seconds_per_native_resource = 0
    set_insights(cloud)
    set_insights(cloud, cluster="parent")
    world.run_for(HOUR - 900)
    deploy = watched.stack.start_deploy(template("slow"))
    assert watched.next_check() == []

    cloud.faults.let_settle("slow")
    assert world.wait_for_operation(deploy).ok
    watched.next_check()

    assert (insights(cloud), insights(cloud, "parent")) == ("disabled", "enabled")
