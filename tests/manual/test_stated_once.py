"""Each main figure is stated in one place of the manual, and no page says what an earlier release did."""

import re

import pytest

from manual.pages import ROOT

# The keys are patterns for the figures, and the values are the pages that state them.
FIGURES = {
    r"55 min": "long-work.md",
    r"(12|twelve) hours": "long-work.md",
    r"52 minutes": "long-work.md",
    r"every 45 seconds": "long-work.md",
    r"half of (its|the resource's) `timeout`": "running-work.md",
    r"27 minutes": "running-work.md",
    r"up to ten minutes": "running-work.md",
    r"(5|five) days": "running-work.md",
    r"500 steps": "replacement.md",
    r"500 resources|CloudFormation's 500": "guarantees.md",
    r"100 KB": "guarantees.md",
    r"10,240": "guarantees.md",
    r"50 tags": "common-settings.md",
    r"five characters": "security.md",
    r"about every five minutes": "cli.md",
    r"one (call|`DescribeCluster`) a second": "cli.md",
    r"25,000": "contributing/architecture.md",
}


def prose_by_page():
    """Return each page's text on one line. The generated tables are left out, because they repeat docstrings."""
    docs = ROOT / "docs"
    return {
        page.relative_to(docs).as_posix(): " ".join(
            re.sub(r"(?s)<!-- generated.*?<!-- end -->", "", page.read_text()).split()
        )
        for page in docs.glob("**/*.md")
    }


@pytest.mark.parametrize(("figure", "home"), FIGURES.items())
def test_a_figure_is_stated_once(figure, home):
    places = [page for page, text in prose_by_page().items() for _ in re.finditer(rf"\b{figure}", text)]

    assert places == [home], f"link to {home} instead of repeating the figure"


def test_the_generated_tables_give_the_time_limits_once():
    places = [
        page.name for page in ROOT.glob("docs/**/*.md") for _ in re.finditer(r"(?m)^\|.*55 min", page.read_text())
    ]

    assert places == ["common-settings.md"]


def test_no_page_names_a_release_of_this_library():
    releases = [folder.name for folder in ROOT.glob("tests/compatibility/golden/*.*.*")]
    pages = prose_by_page()

    assert releases
    assert [
        (page, release)
        for page, text in pages.items()
        for release in releases
        if re.search(rf"(?<![\d.]){re.escape(release)}\b", text)
    ] == []
