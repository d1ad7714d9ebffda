"""What other people do in the account, with plain API calls. Each kind's example says how, in its `by_hand`."""


def make_foreign(cloud, kind, name, launch=None, **tags):
    """Someone else's resource of this name, made with plain API calls and settled. Returns its physical id.

    `launch` has more members for RunJobFlow, or for the compute resources of a Batch environment.
    """
    made = kind.by_hand.create(cloud, name, tags, launch)
    cloud.clock.advance(1300)
    return made


def as_made_by_hand(cloud, kind):
    """The props with which a construct matches what `make_foreign` makes."""
    return kind.by_hand.matching_props(cloud)


def add_tags(cloud, kind, physical_id, tags):
    kind.by_hand.tag(cloud, physical_id, tags)


def remove_tags(cloud, kind, physical_id, keys):
    kind.by_hand.untag(cloud, physical_id, list(keys))


def delete_by_hand(cloud, kind, physical_id, *, wait=True):
    kind.by_hand.delete(cloud, physical_id)
    cloud.clock.advance(300 if wait else 3)
