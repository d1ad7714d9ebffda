"""One step of a Delete, and the removal of what failed or abandoned requests made."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from . import markers
from .kind import Kind, Live, Phase
from .outcomes import Done, Refused, Wait
from .verdict import find_adoptee


def teardown(kind: Kind) -> Wait | Done:
    physical_id = kind.request.physical_id or ""
    if not kind.recognises(physical_id):
        return discard(kind, kind.run.memo.abandoned) or kind.tidy() or Done(note="nothing of this request is left")
    live = kind.observe(physical_id)
    if live is None or not live.exists:
        return kind.tidy() or Done(note=f"{physical_id} is gone")
    if live.phase is Phase.GOING:
        return Wait(str(live))
    if not kind.request.owner.owns(live.tags):
        return Done(note=f"{live.name} does not carry this stack's markers, and was left alone")
    if kind.desired["adopt"] or markers.is_on_loan(live.tags):
        release(kind, live)
        return Done(note=f"{live.name} was only adopted, and was released")
    return kind.delete(live)


def release(kind: Kind, live: Live) -> None:
    kind.untag(live, [key for key in markers.MARKER_KEYS if key in live.tags])


def remove(kind: Kind, live: Live) -> Wait:
    """Take the next step in deleting something that nobody has used yet."""
    kind.run.discarding = True
    return Wait(str(live)) if live.phase is Phase.GOING else kind.delete(live)


def discard(kind: Kind, request_ids: Sequence[str], keep: Collection[str | None] = ()) -> Wait | None:
    """Delete what these requests made, and release what they adopted. None when nothing of theirs is left."""
    for live in leftovers(kind, request_ids):
        if live.id in keep:
            continue
        if not markers.is_on_loan(live.tags):
            kind.run.record("discard")
            return remove(kind, live)
        if not kind.run.count(f"release {live.id}"):
            release(kind, live)
            kind.run.record(f"release {live.id}")
    if kind.previous and kind.run.count("discard"):
        # CloudFormation never learnt of that resource, so no Delete will clear up after it.
        return type(kind)(replace(kind.run, request=replace(kind.request, values=kind.previous))).tidy()
    return None


def leftovers(kind: Kind, request_ids: Sequence[str]) -> list[Live]:
    """The request tag decides. The address alone would also match a retained resource, or a replacement."""
    if not request_ids:
        return []
    owner = kind.request.owner
    declarations = kind.request.declarations
    adoptees = [values["adopt"] for values in declarations if values["adopt"]]
    names = {values[kind.spec.name_prop] for values in declarations}.union(adoptees)
    found = kind.owned(lambda name: name in names or name.startswith(owner.name_prefix))
    # An id says nothing of the name. A reference that is refused adopted nothing.
    for reference in filter(kind.spec.is_id_or_arn, adoptees):
        with suppress(Refused):
            found += filter(None, [find_adoptee(kind, reference)])
    return [
        live
        for live in found
        if owner.owns(live.tags) and live.tags.get(markers.REQUEST, "").removeprefix(markers.ADOPTED) in request_ids
    ]


def undo(kind: Kind) -> Wait | None:
    """Set what this failed request made on its way out.

    CloudFormation's own Delete then waits for the end. That one never comes under a Retain policy or with
    --no-rollback, which is why the request starts the removal itself.
    """
    run, request = kind.run, kind.request
    target = kind.observe(run.memo.target) if run.memo.target else None
    if target is None and run.recently("create", kind.read_lag):
        return Wait(f"waiting for {run.memo.target} to appear")
    made = [target] if target else []
    if run.memo.unsure:
        made += leftovers(kind, [request.id])
    for live in made:
        if request.made(live.tags) and not live.is_leaving:
            return remove(kind, live)
    return None
