import pytest
from aws_cdk import CfnParameter, Tags

from tests.support.kinds import ONE_OF_EACH
from tests.support.outsiders import add_tags
from tests.support.stacks import live, tags_of, user_tags

pytestmark = pytest.mark.parametrize("kind", ONE_OF_EACH, ids=str)


def test_tags_come_from_the_prop_the_aspect_and_the_stack(cloud, stack, kind):
    def tag_around(kit, construct):
        kit.stack.add_stack_tag("from", "stack")
        kit.stack.add_stack_tag("team", "overridden")
        Tags.of(kit.app).add("cost-centre", "7")
        Tags.of(construct).add("flag", "true")

    created = stack.create(kind.template(tags={"team": "web", "empty": ""}, also=tag_around))

    expected = {"team": "web", "empty": "", "from": "stack", "cost-centre": "7", "flag": "true"}
    assert user_tags(cloud, created.physical_id) == expected


def test_only_tags_that_we_declared_are_removed(cloud, stack, kind):
    created = stack.create(kind.template(tags={"keep": "1", "drop": "1"}))
    add_tags(cloud, kind, created.physical_id, {"theirs": "1"})

    updated = stack.update(kind.template(tags={"keep": "2"}))

    assert user_tags(cloud, created.physical_id) == {"keep": "2", "theirs": "1"}
    assert all("tag" in operation.lower() for operation in updated.writes)


def test_pruning_removes_the_tags_of_others_but_no_marker(cloud, stack, kind):
    created = stack.create(kind.template(tags={"keep": "1"}))
    before = tags_of(cloud, created.physical_id)
    add_tags(cloud, kind, created.physical_id, {"theirs": "1"})

    stack.update(kind.template(tags={"keep": "1"}, prune_tags=True))

    assert tags_of(cloud, created.physical_id) == before


def test_all_tags_can_be_swapped_at_the_limit(cloud, stack, kind):
    created = stack.create(kind.template(tags={f"old{n}": "1" for n in range(45)}))

    stack.update(kind.template(tags={f"new{n}": "1" for n in range(45)}))

    assert set(user_tags(cloud, created.physical_id)) == {f"new{n}" for n in range(45)}


def test_a_tag_that_looks_like_an_intrinsic_stays_a_tag(cloud, stack, kind):
    created = stack.create(kind.template(tags={"Ref": "AWS::Region"}))

    assert user_tags(cloud, created.physical_id) == {"Ref": "AWS::Region"}


def test_a_token_with_a_bad_value_is_refused_before_any_write(cloud, stack, kind):
    template = kind.template(tags=lambda kit: {"team": CfnParameter(kit.stack, "Team").value_as_string})

    result = stack.refuse(template, parameters={"Team": "a;b"})

    assert "tags['team'] is 'a;b', but must be" in result.reason
    assert (result.writes, live(cloud)) == ([], [])
