"""Deploys a synthesized template against the strict cloud, in one thread and in virtual time.

It stands in for CloudFormation, Lambda, Step Functions and IAM's evaluation of policies::

    with StrictCloud() as cloud:
        world = Rehearsal(cloud, make_handler)
        stack = world.stack("App")
        assert stack.deploy(template).ok
        assert stack.destroy().ok

`make_handler(session, clock, put)` returns the Lambda handler of every `Custom::Settle*` resource, and is called at
each cold start. `clock` has `now()` and `sleep(seconds)`. `put(url, body)` sends a response and returns the HTTP
status; it raises ConnectionResetError when the reply is lost.

Stacks
------
`stack.deploy(template)` creates or updates, and returns a `Result` after any rollback and clean-up. Options:

=====================  ==============================================================================================
parameters={...}       Values of template parameters.
rollback=False         Stop at CREATE_FAILED or UPDATE_FAILED, once what is pending has ended.
fail="LogicalId"       That resource fails when its turn comes, after what it depends on.
fail_after=seconds     A sibling (the one in `fail`, if given) fails that long after the start.
fail_last=True         A sibling fails when everything else is complete.
cancel_after=seconds   CancelUpdateStack, unless the update has reached its clean-up by then.
strict=False           Do not raise AssertionError for new `world.violations`.
=====================  ==============================================================================================

`stack.destroy(retain=[...])` deletes it; the next deploy has a new `stack_id`, as has one after ROLLBACK_COMPLETE.
`start_deploy` and `start_destroy` return at once, for `world.wait(result)`, so that stacks can overlap.
Look at `stack.status`, `.resources`, `.outputs`, `.physical_id(id)`, `.attributes(id)` and `.metadata(id)`.

A `Result` has `status`, `ok`, `reason`, `failures`, `duration`, `requests`, `abandoned`, `retained`, `calls`, `writes`
and `points`. A `Request` has `event`, `response`, `type`, `logical_id`, `status`, `sent_at`, `answered_at`,
`deliveries`, `cancelled` and `rejection`.

The world
---------
`at(seconds, fn)`, `run_for(seconds)`, `run_until_idle()`, `running_executions()`, `executions` (each with `input`,
`history` and `transitions`), `invocations`, `requests`, `violations`, `denials` and `log`, a readable timeline.
An operation does not wait for executions or duplicates that outlive it; `run_until_idle()` does.

Settings, as keywords of `Rehearsal` or as attributes:

========================  ===========================================================================================
latency                   Seconds that each call and PUT costs.
invoke_delay              Seconds until an invocation starts. Stopping its execution meanwhile does not prevent it.
native_seconds            Seconds that a native resource takes.
deliver_twice             Each event arrives again, `duplicate_delay` seconds later.
kill_error                What Step Functions calls a killed invocation: Sandbox.Timedout or Lambda.Unknown.
listing_lag               Seconds until ListExecutions shows a new execution.
policy_lag                Seconds for which a new permission is still denied. Such denials are not violations.
allow_denials             No denial is a violation.
update_after_replacement  Whether rolling back a replacement also sends an Update: None, or to the "old" or "new" id.
service_linked_roles      (Attribute only.) Services, such as "ecs.amazonaws.com", whose role the account has.
========================  ===========================================================================================

Faults
------
`sabotage(index, mode)` strikes one call or PUT, with a mode from `MODES`; `len(result.points)` of an undisturbed run is
the range of `index`, and `.fired` on the returned object says whether it struck. `kill_every_invocation(predicate)`
takes a test of the event. `fail_puts(status, times)` refuses responses. The lists `before_put` and `after_put` take
`hook(request, body)`, which may return a status or raise. These hooks and the cloud's may raise `Killed`.

Least privilege
---------------
Each call of a handler is checked against the policies of its role at that moment (`iam/needs.py` has the table).
`granted_actions(template) - world.used_actions` is what no test in this process has needed.

Limits
------
An invocation runs in one piece, so two never interleave call by call. Its latency delays nothing else, but its sleeps
move the shared clock, so invocations that back off do not compete. Native types other than those in `native/` are
records, log groups among them. AWS's managed policies grant nothing, and permissions boundaries limit nothing. A state,
operator or call that is not modelled raises `RehearsalError`.
"""

from rehearsal.cloudformation.records import Request, Resource, Result
from rehearsal.cloudformation.stack import Stack
from rehearsal.errors import Killed, RehearsalError
from rehearsal.faults import MODES
from rehearsal.iam.grants import granted_actions
from rehearsal.world import Rehearsal

__all__ = [
    "MODES",
    "Killed",
    "Rehearsal",
    "RehearsalError",
    "Request",
    "Resource",
    "Result",
    "Stack",
    "granted_actions",
]
