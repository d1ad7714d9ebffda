"""What holds for every kind on the way from create to delete."""

import pytest

from tests.support.kinds import KINDS
from tests.support.stacks import live, tags_of, user_tags
from tests.support.templates import LOGICAL_ID

pytestmark = pytest.mark.parametrize("kind", KINDS, ids=str)


def test_create_update_replace_delete(cloud, stack, kind):
    created = stack.create(kind.template(tags={"team": "a"}))
    assert live(cloud) == [created.physical_id]
    markers = tags_of(cloud, created.physical_id)
    assert (markers["settle:stack"], markers["settle:logical-id"]) == (stack.stack_id, LOGICAL_ID)

    updated = stack.update(kind.template(tags={"team": "b"}, **kind.in_place))
    assert live(cloud) == [created.physical_id] == [updated.physical_id]
    assert user_tags(cloud, created.physical_id) == {"team": "b"}
    assert kind.is_changed(cloud, updated.physical_id)

    replaced = stack.update(kind.template(**kind.replacing))
    assert live(cloud) == [replaced.physical_id] != [created.physical_id]

    stack.delete()
    assert live(cloud) == []
