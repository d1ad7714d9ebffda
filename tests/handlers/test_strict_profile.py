"""Each switch refuses exactly what it names."""

import pytest
from aws_cdk import Aspects, Stack, Stage
from aws_cdk.assertions import Template

from cdk_settle import EcsCluster, InvalidProps, StrictProfile
from tests.support.kinds import ECS, EMR, FARGATE, UNMANAGED
from tests.support.outsiders import make_foreign
from tests.support.stacks import live
from tests.support.templates import Kit


def adopt(cloud, stack, profile):
    make_foreign(cloud, ECS, "old")
    return stack.deploy(ECS.template(adopt="old", also=profile))


def replace(cloud, stack, profile):
    stack.create(FARGATE.template(also=profile))
    return stack.deploy(FARGATE.template(spot=True, also=profile))


def drain(cloud, stack, profile):
    cluster = stack.create(ECS.template(also=profile)).physical_id
    cloud.ecs.register_container_instance(cluster=cluster)
    return stack.destroy()


def lift_protection(cloud, stack, profile):
    stack.create(EMR.template(termination_protected=True, lift_protection_on_delete=True, also=profile))
    return stack.destroy()


def restore_role(cloud, stack, profile):
    return stack.deploy(UNMANAGED.template(restore_service_role=True, also=profile))


MOVES = {
    "allow_adoption": adopt,
    "allow_replacement": replace,
    "allow_draining": drain,
    "allow_lifting_protection": lift_protection,
    "allow_restoring_roles": restore_role,
}
AT_SYNTH = {adopt, restore_role}


def profile(**switches):
    return lambda kit, _: StrictProfile(**switches).apply_to(kit.app)


@pytest.mark.parametrize("switch", MOVES)
def test_a_switch_refuses_its_move_though_all_others_are_allowed(cloud, stack, switch):
    move, only_this = MOVES[switch], profile(**{name: name != switch for name in MOVES})

    if move in AT_SYNTH:
        with pytest.raises(RuntimeError, match=r"App/It: .* the StrictProfile forbids"):
            move(cloud, stack, only_this)
    else:
        result = move(cloud, stack, only_this)
        assert "StrictProfile forbids" in result.reason
        assert (result.writes, len(live(cloud))) == ([], 1)


@pytest.mark.parametrize("switch", MOVES)
def test_a_move_that_is_allowed_works_though_all_others_are_forbidden(cloud, stack, switch):
    with stack.emulator.expecting_lost_running_work(*["protected cluster"] * (switch == "allow_lifting_protection")):
        assert MOVES[switch](cloud, stack, profile(**{switch: True})).ok


@pytest.mark.parametrize("kind", [ECS, FARGATE, EMR], ids=str)
def test_ordinary_work_is_not_refused(cloud, stack, kind):
    created = stack.create(kind.template(also=profile()))
    stack.update(kind.template(also=profile(), **kind.in_place))
    assert kind.is_changed(cloud, created.physical_id)
    stack.delete()
    assert live(cloud) == []


def test_it_reaches_only_its_scope_and_stages_within_it():
    kit = Kit()
    stacks = [kit.stack, Stack(kit.app, "Free"), Stack(Stage(kit.app, "Prod"), "Staged")]
    for stack in stacks:
        EcsCluster(stack, "Cluster")
    Aspects.of(kit.stack).add(StrictProfile(allow_draining=True))
    StrictProfile(**{name: name != "allow_replacement" for name in MOVES}).apply_to(kit.app)

    found = [Template.from_stack(stack).find_resources("Custom::SettleEcsCluster") for stack in stacks]

    forbidden = [resource["Properties"]["Forbidden"] for resources in found for resource in resources.values()]
    assert forbidden == [["adoption", "lifting-protection", "replacement", "restoring-roles"], *[["replacement"]] * 2]


def test_a_switch_from_context_must_be_a_real_boolean():
    with pytest.raises(InvalidProps, match="allow_draining is 'false', but must be True or False"):
        StrictProfile(allow_draining="false")


@pytest.mark.parametrize("kind", [ECS, FARGATE, EMR], ids=str)
def test_the_resource_that_is_named_may_be_replaced_once(cloud, stack, kind):
    first = stack.create(kind.template(also=profile())).physical_id
    assert f"allow_replacement_of={first!r}" in stack.refuse(kind.template(also=profile(), **kind.replacing)).reason

    second = stack.update(kind.template(also=profile(), allow_replacement_of=first, **kind.replacing)).physical_id
    again = stack.refuse(kind.named("third", also=profile(), allow_replacement_of=first))

    assert "StrictProfile forbids" in again.reason
    assert live(cloud) == [second] != [first]


def test_naming_a_cluster_does_not_override_its_protection(cloud, stack):
    cluster = stack.create(EMR.template(termination_protected=True)).physical_id

    result = stack.refuse(EMR.template(termination_protected=True, allow_replacement_of=cluster, **EMR.replacing))

    assert "termination protection" in result.reason
    assert (result.writes, live(cloud)) == ([], [cluster])


def test_the_name_of_an_emr_cluster_is_not_enough_since_its_successor_has_it_too(cloud, stack):
    stack.create(EMR.named("spark", also=profile()))

    result = stack.refuse(EMR.named("spark", also=profile(), allow_replacement_of="spark", **EMR.replacing))

    assert "StrictProfile forbids" in result.reason
