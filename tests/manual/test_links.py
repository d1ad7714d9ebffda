"""Every link in the Markdown files, and every mention of a page in the code, leads to a file and a heading."""

import re
from collections import Counter

import pytest

from manual.pages import PAGES, ROOT

MARKDOWN = [*PAGES, ROOT / "CHANGELOG.md"]
MOST_PAGES_FOR_USERS = 20


def without_code_blocks(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page):
    """Return the anchors that GitHub gives to the headings of a page."""
    headings = re.findall(r"(?m)^#+ (.*)", without_code_blocks(page))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def is_broken(path, anchor):
    return not path.exists() or bool(anchor and anchor not in anchors(path))


def broken_links(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", without_code_blocks(page))
    return [(target, anchor) for target, anchor in links if is_broken(page.parent / (target or page.name), anchor)]


@pytest.mark.parametrize("page", MARKDOWN, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_a_missing_heading_and_a_comment_in_a_sample_are_no_targets(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Here\n\n```sh\n# comment\n```\n\n[a](#here) [b](gone.md) [c](page.md#gone) [d](#comment)\n")

    assert broken_links(page) == [("gone.md", ""), ("page.md", "gone"), ("", "comment")]


@pytest.mark.parametrize("page", MARKDOWN, ids=lambda page: page.name)
def test_no_two_headings_of_a_page_have_the_same_anchor(page):
    assert [anchor for anchor, count in Counter(anchors(page)).items() if count > 1] == []


def test_the_pages_that_the_code_mentions_exist():
    folders = (".github", "cli", "constructs", "examples", "lambda_handlers", "testing", "tools")
    files = (path for folder in folders for suffix in ("py", "yml") for path in ROOT.glob(f"{folder}/**/*.{suffix}"))
    code = "".join(path.read_text() for path in files if not {"node_modules", "cdk.out"} & set(path.parts))
    mentions = re.findall(r"(?<![\w/])(docs/[\w/-]+\.md)(?:#([\w-]+))?", code)

    assert mentions
    assert [(path, anchor) for path, anchor in mentions if is_broken(ROOT / path, anchor)] == []


def test_the_tables_of_the_readme_list_every_page():
    listed = re.findall(r"(?m)^\| \[.*?\]\((docs/.*?)\) \|", (ROOT / "README.md").read_text())

    assert sorted(ROOT / path for path in listed) == sorted(ROOT.glob("docs/**/*.md"))


def test_users_have_few_pages_to_search():
    assert len(list(ROOT.glob("docs/*.md"))) <= MOST_PAGES_FOR_USERS
