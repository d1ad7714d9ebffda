"""A condition on every resource of a construct deploys both ways, beside a construct that has none."""

import pytest
from aws_cdk import CfnCondition, CfnParameter, CfnResource, Fn

from cdk_settle import EcsCluster
from tests.support import estates
from tests.support.kinds import EVERY_CONSTRUCT
from tests.support.stacks import live
from tests.support.templates import synth


def plain(kind):
    return lambda kit: kit.add(kind.build.construct, **kind.build.defaults, **kind.always)


def full(builder):
    return lambda kit: builder((kit.stack, "It"), kit.vpc)


BUILDERS = {kind.label: plain(kind) for kind in EVERY_CONSTRUCT} | {
    f"full {id}": full(one) for id, one in estates.BUILDERS.items()
}


@pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)
@pytest.mark.slow
def test_it_is_switched_off_and_on_and_off(cloud, stack, build):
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
        stack.world.run_for(60)
        counts.append(len(live(cloud)))

    assert counts == [1, 2, 1]
