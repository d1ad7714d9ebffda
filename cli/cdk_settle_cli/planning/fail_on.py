"""Parses --fail-on, and finds the plan entries that fail the check."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from cdk_settle_handlers.deployed.errors import CommandError

from .model import DeployPlan, PlanAction, PlanEntry

_OTHER_FAIL_ON_MATCHES_BY_ACTION = {
    PlanAction.MAY_UPDATE: {PlanAction.UPDATE},
    PlanAction.MAY_REPLACE: {PlanAction.REPLACE, PlanAction.UPDATE},
    PlanAction.MAY_DELETE: {PlanAction.DELETE},
    PlanAction.FIX_DRIFT: {PlanAction.UNFIXED_DRIFT},
}
_PLAN_ACTIONS_BY_NAME = {action.value: action for action in PlanAction if not action.startswith("may-")}
_PLAN_ACTION_SYNONYMS = {
    "replacement": PlanAction.REPLACE,
    "deletion": PlanAction.DELETE,
    "destroy": PlanAction.DELETE,
    "refusal": PlanAction.REFUSE_DEPLOY,
    "fix": PlanAction.FIX_DRIFT,
}


@dataclass(frozen=True)
class FailOnOption:
    actions: tuple[PlanAction, ...]

    @classmethod
    def parse(cls, options: Sequence[str]) -> FailOnOption:
        """An unknown action is an error, since ignoring it would let the check pass."""
        actions = []
        for option in options:
            # A plan prints "may replace", and its JSON has "may-replace".
            words = re.findall(r"[^,\s]+", re.sub(r"\bmay[-_ ]", "", option.lower()))
            if not words:
                raise CommandError("--fail-on needs actions, such as replace,delete.")
            actions += [_parse_plan_action(word) for word in words]
        return cls(tuple(dict.fromkeys(actions)))

    def __str__(self) -> str:
        return f"--fail-on {','.join(self.actions)}"

    def failing_plan_entries(self, plan: DeployPlan) -> list[PlanEntry]:
        """The plan entries that fail --fail-on. A refusal always does, and the provider's IAM policies never do."""
        candidates = (entry for entry in plan.changes if not _is_provider_iam_policy(entry))
        return [
            one
            for one in candidates
            if one.action is PlanAction.REFUSE_DEPLOY
            or not _fail_on_actions_matching_entry(one).isdisjoint(self.actions)
        ]


def _parse_plan_action(word: str) -> PlanAction:
    known = _PLAN_ACTIONS_BY_NAME | _PLAN_ACTION_SYNONYMS
    if action := known.get(word) or known.get(word.removesuffix("s")):
        return action
    guess = "".join(f" Did you mean {known[one]}?" for one in get_close_matches(word, known, n=1))
    raise CommandError(f"--fail-on has no action {word!r}.{guess} The actions are {', '.join(_PLAN_ACTIONS_BY_NAME)}.")


def _fail_on_actions_matching_entry(entry: PlanEntry) -> set[PlanAction]:
    return {entry.action, *_OTHER_FAIL_ON_MATCHES_BY_ACTION.get(entry.action, ())}


def _is_provider_iam_policy(entry: PlanEntry) -> bool:
    is_a_policy = entry.type in ("AWS::IAM::Policy", "AWS::IAM::ManagedPolicy")
    return is_a_policy and entry.address.rpartition("/")[2].startswith("SettleProvider")
