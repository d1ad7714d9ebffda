"""`plan --format markdown`, as a Markdown parser reads it."""

import re
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from cdk_settle_cli.all_stacks import StackCommandResult
from cdk_settle_cli.output import pull_request_comment
from cdk_settle_cli.planning.fail_on import FailOnOption
from cdk_settle_cli.planning.model import DeployPlan, PlanAction, PlanEntry
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_handlers.deployed.difference import PropertyDifference
from tests.cli.organization import HOME, REGION, write_assembly
from tests.support.templates import EMPTY, LOGICAL_ID, ecs_cluster

GITHUB_LIMIT = 65_536
TYPE = "Custom::SettleEcsCluster"
MARKDOWN_SYNTAX = [
    "@octocat @org/team #12 org/repo#3 GH-4 :tada: https://example.com a@example.com",
    "**bold** _it_ ~~gone~~ [link](x) ![image](x) $x$ [^1] &amp;",
    "<img src=x></details><!-- ",
    "a | b \\| c \\",
    "`one` ``two``",
    "```",
    "\n```\n# heading\r\n~~~\n\n- [ ] task",
    "word " * 21 + "``` " * 40,
    "\x1b[2J\u202e\u2028\udc80",
]


def outcome(*entries, path="App", error=None, gaps=()):
    artifact = StackArtifact(Path(), "App", {"artifacts": {"App": {"displayName": path}}})
    plan = None if error else DeployPlan(HOME, REGION, "App", path, None, {}, {}, list(entries))
    return StackCommandResult(artifact, HOME, REGION, plan, error, other_not_checked_warnings=list(gaps))


def parsed(text):
    """What stands outside code, with the kind of each token, and what stands in code."""
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    tokens = [token for block in blocks for token in (block.children or [block])]
    code = [one.content for one in tokens if one.type in ("fence", "code_inline")]
    return [(one.type, "" if one.type in ("fence", "code_inline") else one.content) for one in tokens], code


def with_text_everywhere(text):
    details = {
        "differences": [PropertyDifference(text, text, "new")],
        "forcing": [text],
        "reason": text,
        "command": text,
    }
    entries = [
        PlanEntry(text, text if action is PlanAction.UPDATE else TYPE, action, text, **details) for action in PlanAction
    ]
    outcomes = [outcome(*entries, path=text, gaps=[text]), outcome(path=text, error=text)]
    return pull_request_comment.format_pull_request_comment(outcomes, FailOnOption.parse(["create"]))


@pytest.mark.parametrize("text", MARKDOWN_SYNTAX, ids=range(len(MARKDOWN_SYNTAX)))
def test_users_text_stands_only_in_code(text):
    outside, code = parsed(with_text_everywhere(text))

    assert outside == parsed(with_text_everywhere("plain"))[0]
    assert "".join(code).replace("\n", "").isprintable()


def test_users_text_reads_as_it_was_written():
    text = "@team #1 <b> a|b *c*"

    _, code = parsed(with_text_everywhere(text))

    assert text in code
    assert any(f'{text}: "{text}" -> "new"' in block for block in code)


def test_destructive_changes_of_every_stack_come_first():
    early = outcome(
        PlanEntry("New", TYPE, PlanAction.CREATE), PlanEntry("Taken", TYPE, PlanAction.REFUSE_DEPLOY), path="Early"
    )
    late = outcome(
        PlanEntry("Perhaps", TYPE, PlanAction.MAY_REPLACE), PlanEntry("Old", TYPE, PlanAction.DELETE), path="Late"
    )

    text = pull_request_comment.format_pull_request_comment(
        [early, outcome(path="Broken", error="denied."), late], FailOnOption.parse(["delete"])
    )

    order = ["delete Old", "may replace Perhaps", "denied.", "refuse Taken", "create New"]
    assert sorted(order, key=text.index) == order
    assert "**The check fails: `--fail-on delete` matches 2 changes, and 1 stack could not be planned.**" in text
    assert "leaves out" not in text


def many(action, count):
    differences = [PropertyDifference(f"tags.{n}", "é" * 30, "ü" * 30) for n in range(5)]
    return [PlanEntry(f"Resource{n:04}", TYPE, action, "id", differences) for n in range(count)]


def test_details_are_cut_before_entries_and_from_the_end():
    text = pull_request_comment.format_pull_request_comment(
        [outcome(*many(PlanAction.UPDATE, 300), *many(PlanAction.REPLACE, 10))], None
    )

    bare = 310 - text.count("tags.0")
    assert GITHUB_LIMIT - 2000 < len(text.encode()) < GITHUB_LIMIT
    assert (text.count("~ update"), text.partition("### Stacks")[0].count("tags.0")) == (300, 10)
    assert f"this leaves out the details of {bare} changes." in text
    assert parsed(text)[0][-1] == ("html_block", "</details>\n")


def test_entries_that_do_not_fit_are_counted():
    entries = [*many(PlanAction.UPDATE, 7), *many(PlanAction.DELETE, 2500)]

    text = pull_request_comment.format_pull_request_comment([outcome(*entries)], FailOnOption.parse(["delete"]))

    missing = 2500 - text.count("- delete")
    assert GITHUB_LIMIT - 2000 < len(text.encode()) < GITHUB_LIMIT
    assert f'leaves out {missing} items under "Destructive changes", 1 item under "Stacks", 7 items under' in text
    assert "matches 2500 changes" in text


def test_a_huge_entry_is_shortened_and_keeps_what_is_lost():
    differences = [PropertyDifference(f"tags.{n}", "x" * 100_000, "y") for n in range(30)]
    entry = PlanEntry("Big", TYPE, PlanAction.REPLACE, "id", differences, reason="its 3 services go with it.")

    text = pull_request_comment.format_pull_request_comment([outcome(entry)], None)

    assert len(text.encode()) < GITHUB_LIMIT
    assert re.search(r"(?s)\[\d+ characters cut\].*\[\d+ lines cut\].*Its 3 services go with it", text)


def test_the_manuals_command_writes_only_the_comment(organization, command, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/pull-requests.md").read_text()
    (sample,) = re.findall(r"```sh\ncdk-settle (.*) > comment.md\n```", page)
    organization.deploy(write_assembly(tmp_path, App=ecs_cluster()))
    monkeypatch.setenv("FORCE_COLOR", "1")

    result = command(*shlex.split(sample), "--app", write_assembly(tmp_path, App=EMPTY))

    assert (result.status, result.error, page.count("```sh")) == (4, "", 1)
    assert result.out.startswith(pull_request_comment.PULL_REQUEST_COMMENT_IDENTIFIER)
    assert f"\n- delete {LOGICAL_ID}  ECS cluster\n" in result.out
