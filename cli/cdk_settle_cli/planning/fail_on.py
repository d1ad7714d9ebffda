"""Parses --fail-on, and finds the plan entries that fail the check."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from cdk_settle_handlers.deployed.errors import CommandError

from .model import Action, Plan, PlanEntry

_ALSO_COUNTS_AS = {
    Action.MAY_UPDATE: {Action.UPDATE},
    Action.MAY_REPLACE: {Action.REPLACE, Action.UPDATE},
    Action.MAY_DELETE: {Action.DELETE},
    Action.FIX: {Action.DRIFT},
}
_ACTIONS_BY_NAME = {action.value: action for action in Action if not action.startswith("may-")}
_SYNONYMS = {
    "replacement": Action.REPLACE,
    "deletion": Action.DELETE,
    "destroy": Action.DELETE,
    "refusal": Action.REFUSE,
    "fix": Action.FIX,
}


@dataclass(frozen=True)
class FailOn:
    actions: tuple[Action, ...]

    @classmethod
    def parse(cls, options: Sequence[str]) -> FailOn:
        """An unknown action is an error, since ignoring it would let the check pass."""
        actions = []
        for option in options:
            # A plan prints "may replace", and its JSON has "may-replace".
            words = re.findall(r"[^,\s]+", re.sub(r"\bmay[-_ ]", "", option.lower()))
            if not words:
                raise CommandError("--fail-on needs actions, such as replace,delete.")
            actions += [_parse_action(word) for word in words]
        return cls(tuple(dict.fromkeys(actions)))

    def __str__(self) -> str:
        return f"--fail-on {','.join(self.actions)}"

    def failing_entries(self, plan: Plan) -> list[PlanEntry]:
        """A refusal always fails the check. The provider's IAM policies never do, since they follow from the props."""
        candidates = (entry for entry in plan.changes if not _is_a_provider_policy(entry))
        return [
            one
            for one in candidates
            if one.action is Action.REFUSE or not _matching_actions(one).isdisjoint(self.actions)
        ]


def _parse_action(word: str) -> Action:
    known = _ACTIONS_BY_NAME | _SYNONYMS
    if action := known.get(word) or known.get(word.removesuffix("s")):
        return action
    guess = "".join(f" Did you mean {known[one]}?" for one in get_close_matches(word, known, n=1))
    raise CommandError(f"--fail-on has no action {word!r}.{guess} The actions are {', '.join(_ACTIONS_BY_NAME)}.")


def _matching_actions(entry: PlanEntry) -> set[Action]:
    return {entry.action, *_ALSO_COUNTS_AS.get(entry.action, ())}


def _is_a_provider_policy(entry: PlanEntry) -> bool:
    is_a_policy = entry.type in ("AWS::IAM::Policy", "AWS::IAM::ManagedPolicy")
    return is_a_policy and entry.address.rpartition("/")[2].startswith("SettleProvider")
