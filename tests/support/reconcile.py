"""A forced reconcile that needs no second synth."""

from copy import deepcopy

from cdk_settle_handlers.cloudformation.protocol import FORCE_UPDATE_PROPERTY

from .stacks import own_requests
from .templates import LOGICAL_ID


def reconciling(template):
    """The template as the context settle:reconcile=1 makes it."""
    forced = deepcopy(template)
    forced["Resources"][LOGICAL_ID]["Properties"][FORCE_UPDATE_PROPERTY] = "1"
    return forced


def assert_settled(stack, template):
    """The handler looks at the resource again, and finds nothing to write."""
    again = stack.update(reconciling(template))
    assert (len(own_requests(again.result)), again.writes) == (1, [])
