"""What MiniStack's AWS::S3::Bucket leaves out: encryption, tags, and the refusal to delete a bucket with objects."""

from ministack.core.responses import get_region
from ministack.services.cloudformation import provisioners

from local_cloud.cloudformation.providers import BLOCKING_TYPES
from local_cloud.resource_types.base import HANDLERS, Provisioned, tag_list, tags_of, unless_gone
from local_cloud.server import connection
from local_cloud.server.patching import Json

BUCKET = "AWS::S3::Bucket"


def amend_bucket() -> None:
    handlers = HANDLERS[BUCKET]
    create, update, forget = handlers["create"], handlers["update"], handlers["delete"]

    def delete(name: str, properties: Json) -> None:
        with unless_gone("NoSuchBucket"):
            connection().client("s3", get_region()).delete_bucket(Bucket=name)
        forget(name, properties)

    handlers["create"] = lambda logical_id, new, stack: _configure(create(logical_id, new, stack), new)
    handlers["update"] = lambda name, old, new, stack: _configure(update(name, old, new, stack), new)
    handlers["delete"] = delete
    provisioners._STACK_TAG_PROPERTY[BUCKET] = ("Tags", "list")
    BLOCKING_TYPES.add(BUCKET)


def _configure(bucket: Provisioned, properties: Json) -> Provisioned:
    s3, name = connection().client("s3", get_region()), bucket[0]
    rules = [
        {key.replace("ServerSideEncryptionBy", "ApplyServerSideEncryptionBy"): value for key, value in rule.items()}
        for rule in properties.get("BucketEncryption", {}).get("ServerSideEncryptionConfiguration", [])
    ]
    if rules:
        s3.put_bucket_encryption(Bucket=name, ServerSideEncryptionConfiguration={"Rules": rules})
    else:
        s3.delete_bucket_encryption(Bucket=name)
    if tags := {key: value for key, value in tags_of(properties).items() if not key.startswith("aws:")}:
        s3.put_bucket_tagging(Bucket=name, Tagging={"TagSet": tag_list(tags)})
    else:
        s3.delete_bucket_tagging(Bucket=name)
    return bucket
