"""Tests stacks with many roles. The test cloud enforces IAM's quotas at every moment, and fails on a denied call."""

import json

import pytest
from aws_cdk import CfnCondition, CfnParameter, CfnResource, Fn, RemovalPolicies
from aws_cdk import aws_iam as iam

from cdk_settle import BatchEc2Environment, BatchFargateEnvironment, DriftCheck, EcsCluster, EmrCluster
from cdk_settle_testing import Cloud, Timings
from tests.support.stacks import live
from tests.support.templates import Kit, synth

pytestmark = pytest.mark.slow


@pytest.fixture
def cloud():
    with Cloud(timings=Timings.brief()) as cloud:
        yield cloud


def add_emr_clusters(kit, numbers, **props):
    return [kit.add(EmrCluster, f"Spark{n}", release_label="emr-7.5.0", **props) for n in numbers]


def conditional_clusters(kit, count):
    wanted = CfnParameter(kit.stack, "Wanted").value_as_string
    for n, cluster in enumerate(add_emr_clusters(kit, range(count))):
        condition = CfnCondition(kit.stack, f"If{n}", expression=Fn.condition_equals(wanted, str(n)))
        for part in (one for one in cluster.node.find_all() if isinstance(one, CfnResource)):
            part.cfn_options.condition = condition


def other_kinds(kit):
    EcsCluster(kit.stack, "Web")
    BatchFargateEnvironment(kit.stack, "Jobs")


def deploy(stack, template, **options):
    result = stack.deploy(template, **options)
    assert (result.ok, result.abandoned) == (True, []), result.failures
    stack.emulator.run_for(60)


def policies_of_the_provider(stack):
    """The provider's deployed policy documents, keyed by CloudFormation resource type."""
    found = {"AWS::IAM::Policy": [], "AWS::IAM::ManagedPolicy": []}
    for one in stack.resources.values():
        if one.logical_id.startswith("SettleProvider") and one.type in found:
            found[one.type].append(one.properties["PolicyDocument"])
    return found


def passable_role_arns(stack):
    statements = stack.emulator.access.statements_of_role(stack.physical_id("SettleProviderRole"))
    return {arn for one in statements if "iam:PassRole" in one["Action"] for arn in one["Resource"]}


def roles_of_clusters(cloud, stack):
    roles = cloud.iam.list_roles(MaxItems=1000)["Roles"]
    return {one["Arn"] for one in roles if one["RoleName"].startswith(f"{stack.name}-Spark")}


@pytest.mark.usefixtures("all_native_types")
def test_a_full_stack_deploys_beside_the_other_kinds_and_a_drift_check(cloud, stack):
    kit = Kit()
    other_kinds(kit)
    DriftCheck(kit.stack, "Drift", fix=True)
    add_emr_clusters(kit, range(67))
    template = kit.template()

    deploy(stack, template)

    assert len(template["Resources"]) == 500
    assert len(json.dumps(template, indent=1)) < 1_000_000
    assert len(live(cloud)) == 69
    assert len(passable_role_arns(stack)) == 2 * 67
    assert passable_role_arns(stack) == roles_of_clusters(cloud, stack)
    stack.emulator.run_for(3700)
    assert stack.emulator.invocations[-1].output == {"drifted": 0, "report": "No drift in stack App."}


def test_from_few_to_many_and_back_with_rollbacks(cloud, stack):
    def app(numbers, *, with_others=False):
        return synth(lambda kit: (add_emr_clusters(kit, numbers), with_others and other_kinds(kit)))

    few, many = app([0, 1]), app(range(20), with_others=True)
    # The first cluster is removed and the rest are reversed, so roles move between policies. One cluster is new, and
    # one is replaced.
    shuffled = synth(
        lambda kit: (
            add_emr_clusters(kit, range(20, 1, -1)),
            add_emr_clusters(kit, [1], applications=["Hive"]),
            other_kinds(kit),
        )
    )
    deploy(stack, few)
    first_two = live(cloud)

    for template, clusters, managed_policies in ((many, 20, 5), (shuffled, 20, 5), (few, 2, 1)):
        before = live(cloud), passable_role_arns(stack)
        stack.refuse(template, fail_last=True)
        stack.emulator.run_for(60)
        assert (live(cloud), passable_role_arns(stack)) == before

        deploy(stack, template)
        assert len([id for id in live(cloud) if id.startswith("j-")]) == clusters
        assert len(policies_of_the_provider(stack)["AWS::IAM::ManagedPolicy"]) == managed_policies
        assert passable_role_arns(stack) == roles_of_clusters(cloud, stack)
        assert template is not many or set(first_two) < set(live(cloud))


def test_a_stack_with_every_role_inline_upgrades_and_adds_kinds(cloud, stack, monkeypatch):
    with monkeypatch.context() as first_release:
        first_release.setattr("cdk_settle.provider.policy_layout.MAX_ARNS_PER_INLINE_POLICY", 1000)
        first_release.setattr("cdk_settle.provider.policy_layout.must_use_inline_policies", lambda *_: True)
        old = synth(lambda kit: add_emr_clusters(kit, range(26)))
    deploy(stack, old)
    clusters = live(cloud)
    assert policies_of_the_provider(stack)["AWS::IAM::ManagedPolicy"] == []

    deploy(stack, synth(lambda kit: (other_kinds(kit), add_emr_clusters(kit, range(26)))))

    assert set(clusters) < set(live(cloud))
    assert passable_role_arns(stack) == roles_of_clusters(cloud, stack)


def test_a_managed_policy_keeps_a_statement_when_all_its_clusters_are_switched_off(cloud, stack):
    template = synth(lambda kit: conditional_clusters(kit, 8))
    for wanted, clusters in (("none", 0), ("1", 1)):
        deploy(stack, template, parameters={"Wanted": wanted})
        statements = stack.resources["SettleProviderEmrOverflow1Policy"].properties["PolicyDocument"]["Statement"]
        assert (len(live(cloud)), len(passable_role_arns(stack)), len(statements)) == (
            clusters,
            2 * clusters,
            1 + clusters,
        )


def test_aspects_reach_the_managed_policies():
    def app(kit):
        for n in range(8):
            BatchEc2Environment(kit.stack, f"Jobs{n}", compute_environment_name=f"jobs{n}", tags={"a": "1"})
        RemovalPolicies.of(kit.stack).retain()

    assert synth(app)["Resources"]["SettleProviderBatchOverflow1Policy"]["DeletionPolicy"] == "Retain"


def test_a_policy_that_only_conditions_call_for_is_visited_by_aspects_and_survives_a_second_synth():
    kit = Kit()
    conditional_clusters(kit, 14)
    RemovalPolicies.of(kit.stack).retain()

    for _ in range(2):
        resources = kit.app.synth(force=True).stacks[0].template["Resources"]
        assert resources["SettleProviderEmrOverflow2Policy"]["DeletionPolicy"] == "Retain"


def test_more_roles_than_ten_managed_policies_hold_are_refused():
    def app(kit):
        for n in range(11):
            # With its long path, each role takes more than half a policy.
            role = iam.Role.from_role_arn(kit.stack, f"Role{n}", f"arn:aws:iam::123456789012:role/{'x' * 3100}/{n}")
            BatchFargateEnvironment(kit.stack, f"Jobs{n}", service_role=role)

    with pytest.raises(RuntimeError, match=r"would need 11 managed policies .* IAM allows 10 .* or a NestedStack"):
        synth(app)
