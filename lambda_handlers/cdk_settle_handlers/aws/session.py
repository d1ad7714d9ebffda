"""The function's boto3 session. Most of a cold start goes on reading the services' models."""

from __future__ import annotations

import gzip
import json
from pathlib import Path
from typing import Any

import boto3
import botocore.session
from botocore.loaders import JSONFileLoader, Loader

TRIMMED_API_MODELS_DIR = Path(__file__).with_name("excerpts")
"""The folder of API models cut down to the operations in use. ECS, Batch and EMR use botocore's whole models."""


class _FastJsonLoader(JSONFileLoader):
    """botocore reads into OrderedDicts, which is much slower. A plain dict keeps its order too."""

    def load_file(self, file_path: str) -> Any:
        packed = Path(f"{file_path}.json.gz")
        if packed.is_file() and not packed.with_suffix("").is_file():
            return json.loads(gzip.decompress(packed.read_bytes()))
        return super().load_file(file_path)


class _TrimmedApiModelLoader(Loader):
    def load_service_model(self, service_name: str, type_name: str, api_version: str | None = None) -> Any:
        if type_name == "service-2" and (excerpt := TRIMMED_API_MODELS_DIR / f"{service_name}.json").is_file():
            return json.loads(excerpt.read_bytes())
        # The model file is loaded directly, since botocore's loader would first scan hundreds of service folders.
        # Skipping that loader also skips botocore's model extras, which only services such as S3 and RDS have.
        version = api_version or self.determine_latest_version(service_name, type_name)
        return self.load_data(f"{service_name}/{version}/{type_name}")


def new_boto3_session() -> boto3.Session:
    core = botocore.session.get_session()
    core.register_component("data_loader", _TrimmedApiModelLoader(file_loader=_FastJsonLoader()))
    return boto3.Session(botocore_session=core)
