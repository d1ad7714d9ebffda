"""A construct whose resources all have a CloudFormation condition deploys whether the condition is true or false."""

import pytest
from aws_cdk import CfnCondition, CfnParameter, CfnResource, Fn

from cdk_settle import EcsCluster
from tests.support import estates
from tests.support.kinds import EVERY_CONSTRUCT
from tests.support.stacks import live
from tests.support.templates import synth


def with_default_props(kind):
    return lambda kit: kit.add(kind.build.construct, **kind.build.defaults, **kind.always)


def with_every_option(builder):
    return lambda kit: builder((kit.stack, "It"), kit.vpc)


BUILDERS = {kind.label: with_default_props(kind) for kind in EVERY_CONSTRUCT} | {
    f"full {id}": with_every_option(one) for id, one in estates.BUILDERS.items()
}


@pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)
@pytest.mark.slow
def test_a_conditional_construct_deploys_as_its_condition_changes(cloud, stack, build):
    def app(kit):
        wanted = CfnParameter(kit.stack, "Wanted").value_as_string
        condition = CfnCondition(kit.stack, "IsWanted", expression=Fn.condition_equals(wanted, "yes"))
        EcsCluster(kit.stack, "Always")
        for part in build(kit).node.find_all():
            if isinstance(part, CfnResource):
                part.cfn_options.condition = condition

    template, counts = synth(app), []
    for wanted in ("no", "yes", "no"):
        result = stack.deploy(template, parameters={"Wanted": wanted})
        assert (result.ok, result.abandoned) == (True, []), result.failures
        stack.emulator.run_for(60)
        counts.append(len(live(cloud)))

    assert counts == [1, 2, 1]
