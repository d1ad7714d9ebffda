"""CDK's escape hatches are checked like props, and the deploy and the command read the same declaration."""

import pytest
from aws_cdk import Duration

from cdk_settle import InvalidProps
from cdk_settle_handlers.model.resource import PROPERTIES_METADATA_KEY
from tests.support.kinds import ECS, EMR, FARGATE, FLEETS
from tests.support.templates import LOGICAL_ID, overriding


@pytest.mark.parametrize(
    ("kind", "path", "value", "message"),
    [
        (EMR, "KeepAlve", False, "'KeepAlve' names no property.* The nearest is 'KeepAlive'"),
        (ECS, "containerinsights", "enabled", "The nearest is 'ContainerInsights'"),
        (FARGATE, "MaxVCPU", None, "'MaxVCPU' names no property.* The nearest is 'MaxVcpus'"),
        (FLEETS, "CoreFleet.SpotCapacty", 1, "The nearest is 'CoreFleet.SpotCapacity'"),
        (EMR, "Steps", [{"Name": "a", "Arg": []}], r"'Steps\.0\.Arg' names no property"),
        (EMR, "StepConcurrencyLevel", 0, "step_concurrency_level is 0, but must be"),
        (EMR, "ReleaseLabel", None, "release_label"),
        (FARGATE, "Enabled", "no", "enabled is 'no', but must be True or False"),
        (ECS, "Tags.settle:stack", "mine", "a key of tags is 'settle:stack'"),
    ],
    ids=str,
)
def test_a_key_that_nothing_reads_or_a_bad_value_fails_at_synth(kind, path, value, message):
    with pytest.raises(RuntimeError, match=f"App/It: .*{message}"):
        kind.template(also=overriding(path, value))


@pytest.mark.parametrize(
    "override",
    [
        lambda resource: resource.add_property_override("CoreFleet.SpotCapacity", 3),
        lambda resource: resource.add_property_override("Tags.cost\\.centre", "7"),
        lambda resource: resource.add_override("Properties.IdleTimeout", 600),
        lambda resource: resource.add_override("Properties", {"IdleTimeout": 600}),
        lambda resource: resource.add_property_deletion_override("StepConcurrencyLevel"),
        lambda resource: resource.add_deletion_override("Properties.Tags.team"),
    ],
)
def test_every_way_to_override_reaches_the_metadata(override):
    props = {"step_concurrency_level": 2, "tags": {"team": "a"}}
    plain = FLEETS.template(**props)["Resources"][LOGICAL_ID]

    resource = FLEETS.template(**props, also=lambda _, it: override(it.node.default_child))["Resources"][LOGICAL_ID]

    envelope = plain["Properties"].keys() - plain["Metadata"][PROPERTIES_METADATA_KEY].keys()
    declared = {key: value for key, value in resource["Properties"].items() if key not in envelope}
    assert resource["Metadata"][PROPERTIES_METADATA_KEY] == declared != plain["Metadata"][PROPERTIES_METADATA_KEY]


def test_an_override_brings_the_permissions_that_its_prop_would(cloud, stack):
    existing = cloud.ecs.create_cluster(clusterName="old")["cluster"]["clusterArn"]
    cloud.clock.advance(30)

    assert stack.create(ECS.template(also=overriding("Adopt", "old"))).physical_id == existing


def test_an_overridden_timeout_changes_the_service_timeout_too():
    by_prop = EMR.template(timeout=Duration.minutes(10))["Resources"][LOGICAL_ID]

    assert EMR.template(also=overriding("Timeout", 600))["Resources"][LOGICAL_ID] == by_prop


@pytest.mark.parametrize("kind", [ECS, FARGATE, EMR], ids=str)
def test_an_attribute_that_an_l1_construct_would_have_is_refused_by_name(kind):
    def assign(_, construct):
        construct.node.default_child.capacity_providers = ["FARGATE"]

    with pytest.raises(
        InvalidProps, match=r"capacity_providers cannot be set .*add_property_override\('CapacityProviders'"
    ):
        kind.template(also=assign)
