"""Values that are known only at deploy time."""

from functools import cache

import pytest
from aws_cdk import CfnParameter

from tests.support.kinds import describe_environment
from tests.support.templates import ec2_environment


@cache
def from_parameters():
    return ec2_environment(
        spot=lambda kit: CfnParameter(kit.stack, "Spot", default="false").value_as_string,
        min_vcpus=lambda kit: CfnParameter(kit.stack, "Least", type="Number", default=2).value_as_number,
        instance_types=lambda kit: (
            CfnParameter(kit.stack, "Types", type="CommaDelimitedList", default="m6i,c6i").value_as_list
        ),
    )


def test_parameters_reach_the_environment(cloud, stack):
    resources = describe_environment(cloud, stack.create(from_parameters()).arn)["computeResources"]

    assert (resources["type"], resources["minvCpus"], resources["instanceTypes"]) == ("EC2", 2, ["c6i", "m6i"])


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ({"Spot": "yes"}, "spot is 'yes', but must be True or False"),
        ({"Least": "8"}, "min_vcpus is 8, but must be at most max_vcpus, which is 4"),
        ({"Types": "m6i,m6g"}, "must be all x86 or all ARM"),
    ],
)
def test_bad_parameter_is_refused_before_any_write(stack, bad, problem):
    result = stack.refuse(from_parameters(), parameters=bad)

    assert problem in result.reason
    assert result.writes == []
