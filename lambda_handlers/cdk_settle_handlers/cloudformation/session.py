"""The function's boto3 session. Most of a cold start goes on reading the services' models."""

from __future__ import annotations

import gzip
import json
from pathlib import Path
from typing import Any

import boto3
import botocore.session
from botocore.loaders import JSONFileLoader


class _PlainModels(JSONFileLoader):
    """botocore reads into OrderedDicts, which is much slower. A plain dict keeps its order too."""

    def load_file(self, file_path: str) -> Any:
        packed = Path(f"{file_path}.json.gz")
        if packed.is_file() and not packed.with_suffix("").is_file():
            return json.loads(gzip.decompress(packed.read_bytes()))
        return super().load_file(file_path)


def new_session() -> boto3.Session:
    core = botocore.session.get_session()
    core.get_component("data_loader").file_loader = _PlainModels()
    return boto3.Session(botocore_session=core)
