"""Random histories of deploys, rollbacks, cancellations, outside meddling and faults, from a fixed seed.

Those with long work and settings that were changed by hand are in test_busy_histories.
"""

import random
from collections import Counter
from functools import cache

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from cdk_settle import EmrStep
from cdk_settle_testing import INTERRUPTION_MODES, Assumptions, AwsError, Cloud, DeploymentEmulator, Timings
from tests.support import steps
from tests.support.histories import as_test_case
from tests.support.kinds import ECS, EMR, ONE_OF_EACH
from tests.support.outsiders import add_tags, delete_by_hand, make_foreign
from tests.support.stacks import StoryStack, live, make_provider_handler, tags_of, user_tags
from tests.support.templates import LOGICAL_ID

pytestmark = pytest.mark.slow

TIMINGS = Timings.brief(
    stale_reads=2, listing_lag=20, throttling=True, batch_creating=(2, 9), emr_starting=(10, 40), emr_terminating=25
)
BY_LABEL = {kind.label: kind for kind in ONE_OF_EACH}
STEPS = [EmrStep(name) for name in ("first", "second")]
NAMES = [None, "one", "two"]
declarations = st.tuples(st.sampled_from(NAMES), st.booleans(), st.booleans(), st.integers(0, len(STEPS)))
seconds = st.sampled_from([1.5, 3, 8, 20, 45])
endings = st.one_of(
    st.just({}),
    st.just({"fail_last": True}),
    st.fixed_dictionaries({"fail_after": seconds}),
    st.fixed_dictionaries({"cancel_after": seconds}),
)
faults = st.one_of(
    st.none(),
    st.tuples(st.just("sabotage"), st.integers(0, 25), st.sampled_from(INTERRUPTION_MODES)),
    st.tuples(st.just("error"), st.integers(0, 12), st.sampled_from([400, 429, 500])),
    st.tuples(st.just("twice"), st.sampled_from([0, 1]), st.none()),
)


@cache
def template(label, declaration, nonce=None):
    kind = BY_LABEL[label]
    name, changed, replaced, step_count = declaration
    props = (kind.in_place if changed else {}) | (kind.replacing if replaced and kind is not ECS else {})
    props |= {"steps": STEPS[:step_count]} if kind is EMR else {}
    context = {"settle:reconcile": nonce} if nonce else None
    return kind.named(name, tags={"changed": str(changed)}, context=context, **props)


class Account(RuleBasedStateMachine):
    @initialize(kind=st.sampled_from(ONE_OF_EACH), style=st.sampled_from([None, "old", "new"]))
    def open(self, kind, style):
        random.seed(0)
        self.kind = kind
        assumptions = Assumptions(replacement_rolls_back_without_update=style is None)
        self.cloud = Cloud(timings=TIMINGS, assumptions=assumptions).__enter__()
        self.world = DeploymentEmulator(self.cloud, make_provider_handler, physical_id_updated_on_rollback=style)
        self.stack = StoryStack(self.world)
        self.declared = None
        self.meddled = False
        self.foreign = {}
        self.cloud.before_call.append(self.guard_what_is_foreign)

    def teardown(self):
        if hasattr(self, "cloud"):
            if self.declared:
                self.stack.delete()
            assert live(self.cloud) == sorted(self.foreign)
            self.cloud.__exit__(None, None, None)

    def guard_what_is_foreign(self, call):
        targets = str({key: value for key, value in call.params.items() if key != "input"})
        touched = [one for one in self.foreign if f"'{one}'" in targets]
        self.trespass = call if call.is_write and touched else self.trespass

    trespass = None

    @property
    def ours(self):
        return [one for one in live(self.cloud) if one not in self.foreign]

    @rule(declaration=declarations, ending=endings, fault=faults, jobs=st.integers(0, 2))
    def deploy(self, declaration, ending, fault, jobs):
        busy = self.ours if self.kind is EMR and jobs else []
        for cluster in busy:
            steps.submit(self.cloud, cluster, jobs, seconds=90)
        if not self.declared and "cancel_after" in ending:
            ending = {"fail_after": ending["cancel_after"]}
        disarm = self.arm(fault)
        result = self.stack.deploy(template(self.kind.label, declaration), **ending)
        disarm()
        self.world.run_until_idle()
        self.world.run_for(240)

        assert all(set(steps.states(self.cloud, cluster)) == {"COMPLETED"} for cluster in busy)
        assert result.status.endswith("_COMPLETE"), result.failures
        assert not result.abandoned
        if result.ok:
            self.declared = declaration
            self.meddled = self.meddled and not result.requests

    def arm(self, fault):
        what, first, second = fault or (None, None, None)
        calls = []

        def fail_one_call(call):
            calls.append(call)
            # An error that is final may strike only the deploy: nothing can save a rollback from one.
            final = second == 400
            if len(calls) == first + 1 and not (
                final and self.stack.status not in ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS")
            ):
                code = {400: "ValidationException", 429: "ThrottlingException", 500: "InternalFailure"}[second]
                raise AwsError(code, "Planted", second)

        planted = self.world.interrupt_call(first, second) if what == "sabotage" else None
        self.world.delivers_each_request_twice, self.world.duplicate_request_delay_seconds = (
            what == "twice",
            first if what == "twice" else 0,
        )
        if what == "error":
            self.cloud.before_call.append(fail_one_call)

        def disarm():
            if what == "error":
                self.cloud.before_call.remove(fail_one_call)
            if planted:
                planted.mode = None

        return disarm

    @precondition(lambda self: self.declared)
    @rule()
    def destroy(self):
        self.stack.delete()
        self.declared, self.meddled = None, False

    @precondition(lambda self: self.ours)
    @rule(how=st.sampled_from(["edit", "delete", "take its name"]))
    def meddle(self, how):
        if how == "edit":
            add_tags(self.cloud, self.kind, self.ours[0], {"changed": "by hand"})
        else:
            (name,) = (one.name for one in self.cloud.live_resources() if self.ours[0] in (one.id, one.arn))
            delete_by_hand(self.cloud, self.kind, self.ours[0])
            if how == "take its name":
                self.someone_else_takes_a_name(name=name)
        self.meddled = True

    @rule(name=st.sampled_from(NAMES[1:]))
    def someone_else_takes_a_name(self, name):
        if self.kind.service == "emr" or name not in [one.name for one in self.cloud.live_resources()]:
            made = make_foreign(self.cloud, self.kind, name, theirs="1")
            self.foreign[made] = tags_of(self.cloud, made)

    @precondition(lambda self: self.declared)
    @rule()
    def reconcile_twice(self):
        first = self.stack.deploy(template(self.kind.label, self.declared, "1"))
        if not first.ok:
            assert self.meddled
            assert "already exists" in first.reason
            return
        self.meddled = False
        self.world.run_for(5)
        assert self.stack.update(template(self.kind.label, self.declared)).writes == []

    @invariant()
    def nothing_foreign_is_written_to(self):
        assert self.trespass is None
        assert {one: tags_of(self.cloud, one) for one in self.foreign} == self.foreign

    @invariant()
    def nothing_of_ours_is_orphaned(self):
        held = [self.stack.physical_id(LOGICAL_ID)] if self.declared else []
        assert self.ours == held or (self.meddled and self.ours == [])

    @invariant()
    def what_is_live_is_what_is_declared(self):
        if self.declared and not self.meddled:
            changed = self.declared[1]
            assert user_tags(self.cloud, self.ours[0]) == {"changed": str(changed)}
            assert self.kind.is_changed(self.cloud, self.ours[0]) == changed

    @invariant()
    def each_declared_step_has_run_and_none_twice(self):
        if self.kind is EMR and self.declared and not self.meddled:
            ran = Counter(name for name in steps.names(self.cloud, self.ours[0]) if name != "job")
            assert ran.keys() >= {step.name for step in STEPS[: self.declared[3]]}
            assert set(ran.values()) <= {1}


TestAccount = as_test_case(Account, seeded_with=20261225, steps=12)
