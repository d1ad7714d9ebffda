"""Only a service's own folder, and the list of built-in services, may name that service."""

from pathlib import Path

import pytest

import cdk_settle_testing
import local_cloud
from cdk_settle_testing import BUILTIN_SERVICES
from tests.support.kind_names import words_in

TEST_CLOUD, LOCAL_CLOUD = (Path(package.__file__).parent for package in (cdk_settle_testing, local_cloud))
NAMES = {name for service in BUILTIN_SERVICES.values() for name in (service.name, service.authorization.prefix)}


def services_named_in(text):
    return NAMES & words_in(text)


def test_shared_code_names_no_service():
    folders = {name.replace("-", "_") for name in BUILTIN_SERVICES}
    shared = [file for file in TEST_CLOUD.rglob("*.py") if file.relative_to(TEST_CLOUD).parts[0] not in folders]
    shared.remove(TEST_CLOUD / "builtin_services.py")

    named = {file: services_named_in(file.read_text()) for file in (*shared, *LOCAL_CLOUD.rglob("*.py"))}

    assert {file: names for file, names in named.items() if names} == {}


@pytest.mark.parametrize("text", ["cloud.ecs", "made_by_batch", "EmrTimings", "AWS::ECS::Cluster", "elasticmapreduce:"])
def test_each_spelling_of_a_name_is_found(text):
    assert services_named_in(text)
