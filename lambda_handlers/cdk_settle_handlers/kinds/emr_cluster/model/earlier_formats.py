"""Recognizes the settings hashes and script locations with which releases 0.1.0 and 0.2.0 launched EMR clusters."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, TypeVar, cast

from ....model import earlier_formats
from ....model.fields import SettingsModel

T = TypeVar("T")


def legacy_cluster_settings_hash(cluster: SettingsModel) -> str:
    """Hash a cluster's create-only settings as release 0.1.0 did, including steps and fleets' instance types."""
    as_in_v1 = cluster.replace(
        applications=cluster.fields["applications"].normalize(cluster["applications"]),
        service_role=cluster.fields["service_role"].normalize(cluster["service_role"]),
        keep_alive=False,  # keep_alive=False makes the hash include the steps, as it did in release 0.1.0.
    )
    core_fleet = cluster["core_fleet"] and cluster["core_fleet"].replace(on_demand_capacity=0, spot_capacity=0)
    fleets = {"primary_fleet": cluster["primary_fleet"], "core_fleet": core_fleet}
    return earlier_formats.legacy_settings_hash(as_in_v1, fleets)


def with_asset_keys_of_earlier_releases(value: T, current_by_earlier: Mapping[str, str]) -> T:
    """Replace the current S3 keys of uploaded scripts with the keys that releases up to 0.2.0 used."""
    return replace_script_s3_keys(value, {current: earlier for earlier, current in current_by_earlier.items()})


def replace_script_s3_keys(value: T, keys: Mapping[str, str]) -> T:
    """Replace the asset hashes in every S3 URI within a model or record, as `keys` maps them."""

    def replace_in(part: Any) -> Any:
        if isinstance(part, SettingsModel):
            return part.replace(**{name: replace_in(item) for name, item in part.items()})
        if isinstance(part, list):
            return [replace_in(item) for item in part]
        is_in_s3 = isinstance(part, str) and part.startswith("s3")
        return re.sub(r"[0-9a-f]{64}", lambda key: keys.get(key[0], key[0]), part) if is_in_s3 else part

    return cast(T, replace_in(value)) if keys else value
