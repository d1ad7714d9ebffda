"""One step of a Create or an Update: observe, then ensure or sync."""

from __future__ import annotations

from collections.abc import Sequence

from . import markers
from .changes import HEALTH, Change, about, split_tags
from .kind import Kind, Live, Phase
from .outcomes import Done, Refused, Wait
from .teardown import discard, remove
from .verdict import Action, differences, judge, not_ours

MAX_CREATES = 3
SHOW_SECONDS = 60
"""How long a write may stay invisible before we conclude that it had no effect."""
CLOCK_SKEW = 300


def converge(kind: Kind) -> Wait | Done:
    memo = kind.run.memo
    live = None
    if memo.action is None:
        verdict = judge(kind)
        if verdict.live and verdict.action in (Action.ADOPT, Action.KEEP, Action.LEAVE):
            live, memo.target = verdict.live, verdict.live.id
        if live and verdict.action is Action.LEAVE:
            return _finish(kind, live)
        memo.action = verdict.action
    if memo.target is None:
        return _ensure(kind)
    live = live or kind.observe(memo.target)
    if memo.action in (Action.CREATE, Action.REPLACE):
        return _follow_new(kind, live)
    if live is None or live.is_leaving:
        return _ended(kind, live)
    if memo.action == Action.ADOPT and (waiting := _claim(kind, live)):
        return waiting
    return settle(kind, live)


def settle(kind: Kind, live: Live) -> Wait | Done:
    """Bring a resource of ours to the declared state, in place."""
    memo = kind.run.memo
    if not kind.request.owner.owns(live.tags):
        raise not_ours(kind, live)
    if live.phase is Phase.SETTLING:
        return Wait(str(live))
    if live.phase is Phase.FAILED and memo.rolling_back:
        return _finish(kind, live)
    if live.phase is Phase.FAILED:
        raise Refused(f"{live}, and cannot be mended. Delete it and deploy again, or replace it under a new name.")

    changes = differences(kind, live)
    for change in changes:
        if change.refusal:
            raise Refused(f"{change.path} cannot change on {live.name}: {change.refusal}")
    unsent = [change for change in changes if change.identity not in memo.applied]
    sent = _send(kind, live, unsent)
    if len(sent) < len(unsent) or any(change.verify for change in sent):
        return Wait(f"changing {', '.join(dict.fromkeys(change.path for change in sent or unsent))} on {live.name}")
    return _await_effect(kind, live, changes) or kind.catching_up(live) or _finish(kind, live)


def _send(kind: Kind, live: Live, changes: Sequence[Change]) -> list[Change]:
    sent: list[Change] = []

    def record(covered: Sequence[Change]) -> None:
        sent.extend(covered)
        kind.run.memo.applied.update((change.identity, kind.run.now) for change in covered)

    # Tags go first, since a setting can end a cluster. Removals lead, to stay inside the limit on tags.
    tag_changes = about(changes, "tags")
    write, remove_keys = split_tags(tag_changes)
    if remove_keys:
        kind.untag(live, remove_keys)
    if write:
        kind.tag(live, write)
    record(tag_changes)
    if settings := [change for change in changes if change.prop != "tags"]:
        for covered in kind.sync(live, settings):
            record(covered)
    return sent


def _await_effect(kind: Kind, live: Live, changes: Sequence[Change]) -> Wait | None:
    """A change is sent once. If it does not show, the request fails by name instead of looping."""
    run = kind.run
    pending = [change for change in changes if change.verify]
    if any(run.now - run.memo.applied[change.identity] < SHOW_SECONDS for change in pending):
        return Wait(f"waiting for {', '.join(change.path for change in pending)} to show on {live.name}")
    if settings := [change for change in pending if change.prop != HEALTH]:
        raise Refused(
            f"{live}. AWS accepted a change that did not take effect: {'; '.join(map(str, settings))}. "
            "Check that the value is supported here, and that nothing else sets it back."
        )
    if pending and not run.memo.rolling_back:
        raise Refused(f"{live}, and a repair did not help. Mend what that reason names, then deploy again.")
    return None


def _ensure(kind: Kind) -> Wait | Done:
    """Make the resource, unless an earlier run of this step already did."""
    run, request = kind.run, kind.request
    name = kind.new_name()
    for live in kind.named(name, since=run.memo.started - CLOCK_SKEW):
        if kind.request.made(live.tags):
            run.memo.target = live.id
            return _follow_new(kind, live)
        if kind.spec.unique_names and live.phase is Phase.GOING:
            return Wait(f"the name is still taken: {live}")
        if kind.spec.unique_names:
            raise not_ours(kind, live)
    if not run.stacks.still_wants(request, rolling_back=run.memo.rolling_back):
        raise Refused("the deploy was cancelled before the resource was made.")
    stamp = {markers.REQUEST: request.id, markers.FINGERPRINT: kind.spec.fingerprint(kind.desired)}
    run.memo.target = kind.create(name, {**kind.desired["tags"], **request.owner.tags, **stamp})
    run.record("create")
    return Wait(f"creating {name}")


def _follow_new(kind: Kind, live: Live | None) -> Wait | Done:
    run, memo = kind.run, kind.run.memo
    if memo.remaking:
        return _remake(kind, live)
    # Just after a create, AWS may show nothing, or the tombstone of an earlier namesake.
    unseen = live is None or not kind.request.made(live.tags) or (kind.spec.unique_names and not live.exists)
    if unseen and run.recently("create", SHOW_SECONDS):
        return Wait(f"waiting for {memo.target} to appear")
    if live is None or live.is_leaving:
        return _ended(kind, live)
    if unseen:
        # ECS answers a create of a name that was taken a moment ago with the other party's cluster.
        memo.target = None
        raise not_ours(kind, live)
    if kind.is_worth_remaking(live):
        if memo.remakes + 1 == MAX_CREATES:
            raise Refused(f"{live}, after {MAX_CREATES} attempts to make it. Mend what that reason names.")
        memo.remaking, memo.remakes = True, memo.remakes + 1
        return Wait(f"{live}; it will be made again", 0)
    return settle(kind, live)


def _remake(kind: Kind, live: Live | None) -> Wait:
    memo = kind.run.memo
    if live and live.exists and (live.is_leaving or kind.request.made(live.tags)):
        return remove(kind, live)
    memo.remaking, memo.target = False, None
    memo.applied.clear()
    memo.counts.clear()
    memo.times.clear()
    return Wait("the broken resource is gone, and will be made again", kind.read_lag)


def _ended(kind: Kind, live: Live | None) -> Wait | Done:
    if live and kind.ran_its_course(live):
        return _finish(kind, live)
    what = str(live) if live else f"{kind.run.memo.target} disappeared"
    raise Refused(f"{what}. Mend the cause, then deploy again to make a new one.")


def _claim(kind: Kind, live: Live) -> Wait | None:
    """Put our markers on a resource that is being adopted."""
    run, request = kind.run, kind.request
    if request.owner.owns(live.tags) and markers.is_on_loan(live.tags):
        return None
    if not run.count("claim"):
        stamp = {
            markers.REQUEST: markers.ADOPTED + request.id,
            markers.FINGERPRINT: kind.spec.fingerprint(kind.desired),
        }
        kind.tag(live, {**request.owner.tags, **stamp})
        run.record("claim")
    if run.recently("claim", SHOW_SECONDS):
        return Wait(f"adopting {live.name}")
    raise Refused(f"the markers written to {live.name} did not stay. Check what else manages its tags.")


def _finish(kind: Kind, live: Live) -> Wait | Done:
    """Succeed, once nothing else is left of this request or of those it overtook."""
    memo = kind.run.memo
    # After a lost reply, a listing that lagged for longer than we allowed may have let a twin through.
    twins = memo.unsure and not kind.spec.unique_names and memo.action in (Action.CREATE, Action.REPLACE)
    requests = [*memo.abandoned, *([kind.request.id] if twins else [])]
    note = str(live)
    try:
        if waiting := discard(kind, requests, keep=(live.id, kind.request.physical_id)):
            return waiting
    except Refused as refusal:
        # Failing a rollback over a leftover would wedge the stack. `cdk-settle list --orphans` shows it.
        note += f"; a leftover of an abandoned request remains: {refusal}"
    return Done(live.id, kind.attributes(live), note)
