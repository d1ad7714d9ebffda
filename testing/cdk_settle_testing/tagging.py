"""The Resource Groups Tagging API lists each service's `taggable_resource_types`, and asks moto for other types.

The API is an index, which lists a new resource only after a delay. GetResources is documented to return "previously
tagged" resources too, so a deleted resource stays listed for as long as it keeps its tags.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.paging import paginated_response
from cdk_settle_testing.core.records import JsonDict, pick_keys
from cdk_settle_testing.errors import AwsError
from cdk_settle_testing.moto_services.moto_backends import MotoBackends
from cdk_settle_testing.service import EmulatedService

_INVALID_PARAMETER_CODE = "InvalidParameterException"


class TaggingApi:
    def __init__(self, account: Account, moto: MotoBackends, services: Mapping[str, EmulatedService]) -> None:
        self._account, self._moto, self._services = account, moto, services

    def get_resources(self, **params: Any) -> JsonDict:
        types, filters = params.get("ResourceTypeFilters", []), params.get("TagFilters", [])
        if any(len(one.get("Values", ())) > 20 for one in filters):
            raise AwsError(_INVALID_PARAMETER_CODE, "A tag filter can have at most 20 values.")
        known = {one.name: one for service in self._services.values() for one in service.taggable_resource_types}
        selected = [one for name, one in known.items() if not types or {name, name.partition(":")[0]} & set(types)]
        with self._account.locked():
            indexed = {
                record[one.arn_key]: record[one.tags_key]
                for one in selected
                for record in self._account.all_records(one.record_table_name)
                if self._account.now >= record.history[0][0] + self._account.timings.tag_index_lag
            }
        found = [
            {"ResourceARN": arn, "Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}
            for arn, tags in indexed.items()
            if tags and all(_matches_tag_filter(tags, one) for one in filters)
        ]
        if not types or set(types) - known.keys():
            found += self._tagged_resources_in_moto(pick_keys(params, "ResourceTypeFilters", "TagFilters"))
        size = params.get("ResourcesPerPage", 50)
        listed = paginated_response(
            "ResourceTagMappingList", found, params, error=_INVALID_PARAMETER_CODE, size=size, token="PaginationToken"
        )
        return {"PaginationToken": "", **listed}

    def _tagged_resources_in_moto(self, query: JsonDict) -> Iterator[JsonDict]:
        answer = self._moto.call("resourcegroupstaggingapi", "GetResources", query)
        yield from answer["ResourceTagMappingList"]
        if token := answer.get("PaginationToken"):
            yield from self._tagged_resources_in_moto({**query, "PaginationToken": token})


def _matches_tag_filter(tags: JsonDict, wanted: JsonDict) -> bool:
    return wanted["Key"] in tags and (not wanted.get("Values") or tags[wanted["Key"]] in wanted["Values"])
