"""The `world` fixture checks every deployed policy against AWS's authorization reference.

These tests show that the check can fail.
"""

import pytest

from tests.support.authorization_reference import mistakes_in
from tests.support.estates import everything
from tests.support.templates import synth

CLUSTERS = "arn:aws:ecs:us-east-1:000000000000:cluster/*"
GOOD = {"Action": "ecs:DeleteCluster", "Resource": CLUSTERS, "Condition": {"Null": {"aws:ResourceTag/a": "false"}}}


@pytest.mark.parametrize(
    ("change", "mistake"),
    [
        ({"Action": "ecs:DestroyCluster"}, "is no action"),
        ({"Action": "emr:RunJobFlow"}, "is no action"),
        ({"Action": ["ecs:DeleteCluster", "ecs:ListClusters"]}, "ecs:ListClusters takes none of"),
        ({"Resource": [CLUSTERS, CLUSTERS.replace("cluster/", "service/")]}, "takes arn:aws:ecs"),
        ({"Condition": {"Null": {"aws:RequestTag/a": "false"}}}, "has no condition key aws:RequestTag/a"),
    ],
)
def test_a_statement_that_would_grant_nothing_is_found(change, mistake):
    assert (mistakes_in(GOOD), mistake in mistakes_in(GOOD | change)[0]) == ([], True)


def test_a_stack_with_everything_has_no_such_statement(world, stack):
    assert stack.deploy(synth(everything)).ok

    statements = world.access.all_statements_ever_granted()
    assert len(statements) > 30
    assert [mistake for one in statements for mistake in mistakes_in(one)] == []
