"""`cdk diff` shows a replacement as a changed hash in the template's Metadata section."""

import pytest
from aws_cdk import Tags
from aws_cdk import aws_ec2 as ec2
from aws_cdk.assertions import Annotations, Match

from cdk_settle import EmrStep
from tests.support.kinds import EC2, EMR, EVERY_CONSTRUCT
from tests.support.templates import Kit, overriding, replacement_hashes


@pytest.mark.parametrize("kind", EVERY_CONSTRUCT, ids=str)
def test_the_hash_changes_for_a_replacement_alone(kind):
    (first,), (changed,), (replaced,) = (
        replacement_hashes(kind.template(**props)) for props in ({}, kind.in_place, kind.replacing)
    )

    assert first == changed != replaced


@pytest.mark.parametrize("keep_alive", [True, False])
def test_a_new_step_changes_the_hash_only_for_a_transient_cluster(keep_alive):
    before, after = (EMR.template(keep_alive=keep_alive, steps=[EmrStep(name)]) for name in "ab")

    assert (replacement_hashes(before) == replacement_hashes(after)) == keep_alive


def test_the_stacks_own_metadata_stays_beside_the_hashes():
    own = {"Owner": {"Teams": ["data"], "Region": {"Ref": "AWS::Region"}}}

    def add_own(kit, _):
        kit.stack.add_metadata("Owner", {"Teams": ["data"], "Region": kit.stack.region})

    metadata = EMR.template(also=add_own)["Metadata"]

    assert metadata == own | EMR.template()["Metadata"]


def test_a_property_override_changes_the_hash():
    overridden = EMR.template(also=overriding("ReleaseLabel", "emr-7.6.0"))

    assert replacement_hashes(overridden) == replacement_hashes(EMR.template(release_label="emr-7.6.0"))


def test_a_reference_to_another_resource_changes_the_hash():
    one, other = (EMR.template(service_role=lambda kit, id=id: kit.role(id, "elasticmapreduce")) for id in "AB")

    assert replacement_hashes(one) != replacement_hashes(other)


@pytest.mark.parametrize("has_own_role", [True, False])
def test_a_tag_on_a_launch_template_is_announced_where_it_replaces(has_own_role):
    def tagged(*keys, **options):
        kit = Kit()
        role = kit.role("Service", "batch") if has_own_role else None
        kit.add(EC2.build.construct, service_role=role, launch_template=ec2.LaunchTemplate(kit.stack, "Template"))
        for key in keys:
            Tags.of(kit.app).add(key, "1", **options)
        annotations = Annotations.from_stack(kit.stack)
        check = annotations.has_warning if has_own_role else annotations.has_no_warning
        check("*", Match.string_like_regexp("launch template App/Template replaces this environment"))
        return replacement_hashes(kit.template())

    assert (tagged() != tagged("team")) == has_own_role
    assert tagged("team", exclude_resource_types=["AWS::EC2::LaunchTemplate"]) == tagged()
