"""Lets `make test-full` leave out the tests that `make test` has passed, as long as no source file has changed.

A saved result holds the properties that its test recorded, so --check-grants can judge the two runs together.
"""

import hashlib
import os
from pathlib import Path

import pytest

CACHE_KEY = "cdk-settle/passed-tests"
SOURCE_FILES = ("pyproject.toml", "requirements-dev.txt", "package-lock.json", "README.md", "CHANGELOG.md", "Makefile")
SOURCE_FOLDERS = (".github", "cli", "constructs", "docs", "examples", "lambda_handlers", "testing", "tests", "tools")
GENERATED_FOLDERS = {".hypothesis", ".pytest_cache", "__pycache__", "cdk.out", "node_modules"}
_SAVED = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption("--save-passed", action="store_true", help="Save which tests passed, for --skip-passed.")
    parser.addoption("--skip-passed", action="store_true", help="Deselect the saved tests, unless a source changed.")


def pytest_configure(config):
    if config.getoption("--skip-passed"):
        saved = config.cache.get(CACHE_KEY, {})
        config.stash[_SAVED] = saved["passed"] if saved.get("sources") == source_digest(config.rootpath) else {}
    if config.getoption("--save-passed") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Recorder(config))


def pytest_report_header(config):
    if config.getoption("--skip-passed"):
        return f"{len(config.stash[_SAVED])} tests have already passed with these source files, and are left out"
    return None


def pytest_collection_modifyitems(config, items):
    if passed := config.stash.get(_SAVED, {}):
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in passed])
        items[:] = [item for item in items if item.nodeid not in passed]


def properties_of_skipped_tests(config):
    """Return the (name, value) pairs that were recorded by the tests which --skip-passed leaves out."""
    return [pair for properties in config.stash.get(_SAVED, {}).values() for pair in properties]


def source_digest(root):
    files = [root / name for name in SOURCE_FILES]
    for top in SOURCE_FOLDERS:
        for folder, subfolders, names in os.walk(root / top):
            subfolders[:] = set(subfolders) - GENERATED_FOLDERS
            files += [Path(folder, name) for name in names]
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, files)):
        digest.update(os.fsencode(file.relative_to(root)) + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


class _Recorder:
    def __init__(self, config):
        self._config = config
        self._sources = source_digest(config.rootpath)
        self._passed, self._not_passed = {}, set()

    def pytest_runtest_logreport(self, report):
        if not report.passed:
            self._not_passed.add(report.nodeid)
        elif report.when == "teardown" and report.nodeid not in self._not_passed:
            self._passed[report.nodeid] = report.user_properties

    def pytest_sessionfinish(self):
        is_unchanged = source_digest(self._config.rootpath) == self._sources
        self._config.cache.set(CACHE_KEY, {"sources": self._sources, "passed": self._passed if is_unchanged else {}})
