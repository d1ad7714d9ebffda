"""A stack that moves into a Stage keeps its name, but CDK puts its path into the descriptions of security groups."""

import json
import re

import pytest
from aws_cdk import Stack, Stage
from aws_cdk.assertions import Template

from cdk_settle import EmrCluster, EmrStep, InvalidProps
from tests.support import steps
from tests.support.stacks import live
from tests.support.templates import ID, Kit

MOVED = "settle:moved-stacks"


def app(*, in_a_stage, moves=None, **props):
    kit = Kit({MOVED: moves} if moves else {})
    if in_a_stage:
        kit.stack = Stack(Stage(kit.app, "Prod"), "App", stack_name="App")
    EmrCluster(kit.stack, ID, release_label="emr-7.5.0", vpc=kit.vpc, steps=[EmrStep("once")], **props)
    return Template.from_stack(kit.stack).to_json()


@pytest.mark.parametrize("read", [json.loads, str], ids=["cdk.json", "--context"])
@pytest.mark.parametrize("starts_in_a_stage", [False, True])
@pytest.mark.slow
def test_the_move_is_refused_with_the_context_that_keeps_the_cluster(cloud, stack, read, starts_in_a_stage):
    cluster = stack.create(app(in_a_stage=starts_in_a_stage)).physical_id

    refused = stack.refuse(app(in_a_stage=not starts_in_a_stage))
    (advice,) = re.findall(rf"{MOVED} to (\{{.*\}})", refused.reason)
    moved = stack.update(app(in_a_stage=not starts_in_a_stage, moves=read(advice)))

    assert (refused.writes, moved.writes) == ([], [])
    assert (live(cloud), steps.names(cloud, cluster)) == ([cluster], ["once"])


def test_the_cluster_can_be_replaced_all_the_same(cloud, stack):
    old = stack.create(app(in_a_stage=False)).physical_id

    new = stack.update(app(in_a_stage=True, allow_replacement_of=old)).physical_id

    assert live(cloud) == [new] != [old]


@pytest.mark.parametrize("moves", ["App", ["App"], {"Prod/App": ""}, {"Prod/App": 1}])
def test_a_context_of_another_form_is_refused(moves):
    with pytest.raises(InvalidProps, match=f"{MOVED} is .*, but must map each stack's present path to its old one"):
        app(in_a_stage=True, moves=moves)
