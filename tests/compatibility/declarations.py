"""Draws random resource properties, and records how the current code decodes and fingerprints them."""

import json
import random
from collections.abc import Mapping

from cdk_settle_handlers.kinds import KINDS
from cdk_settle_handlers.model.fields import NestedModelType
from cdk_settle_handlers.model.types import (
    BooleanType,
    FloatType,
    IntegerType,
    JsonObjectType,
    ListType,
    StringMapType,
    StringType,
)

DECLARATIONS_PER_KIND = 150
TEXTS = (
    *("EC2", "FARGATE", "UNMANAGED", "BEST_FIT", "Spark", "spark", "m5.xlarge", "gp3", "s3n://b/x", "it's", "a b"),
    *("a", "arn:aws:iam::1:role/a", "arn:aws:iam::1:role/aws-service-role/a"),
)
"""Some of these texts have a special meaning to a field, and some sort differently depending on their quoting."""


def random_value(draw, type, density, depth):
    match type:
        case BooleanType():
            return draw.choice(["true", "false"])
        case IntegerType() | FloatType():
            return draw.choice(["0", "1", "2", "100", str(type.minimum)])
        case StringMapType():
            return {key: draw.choice(TEXTS) for key in draw.sample(TEXTS, draw.randint(0, 2))}
        case JsonObjectType():
            values = (*TEXTS, 0, 1, False, True)
            return json.dumps({key: draw.choice(values) for key in draw.sample(TEXTS, draw.randint(0, 2))})
        case ListType():
            length = draw.randint(0, max(3 - depth, 0))
            return [random_value(draw, type.item, density, depth + 1) for _ in range(length)]
        case NestedModelType():
            return random_properties(draw, type.model, density, depth)
        case StringType() if type.allowed_values_text.startswith("one of "):
            return draw.choice(type.allowed_values_text.removeprefix("one of ").split(", "))
    return draw.choice(TEXTS)


def random_properties(draw, model, density, depth=0):
    """Draw the properties of a model. `density` is the probability that an optional field is set."""
    fields = [field for field in model.fields.values() if field.required or draw.random() < density]
    return {field.cfn_property_name: random_value(draw, field.type, density, depth) for field in fields}


def as_json(value):
    if isinstance(value, Mapping):
        return {name: as_json(item) for name, item in value.items()}
    return [as_json(item) for item in value] if isinstance(value, list | tuple) else value


def record_declarations():
    """Yield each declaration with its values, its fingerprint and the fields whose change replaces the resource.

    The change is from the preceding declaration of the same kind.
    """
    for type_name, kind in KINDS.items():
        draw, previous = random.Random(type_name), None
        for _ in range(DECLARATIONS_PER_KIND):
            properties = random_properties(draw, kind.model, density=draw.choice([0.05, 0.2, 0.5, 0.8]))
            decoded = kind.model.decode_leniently(properties)
            yield {
                "type": type_name,
                "properties": properties,
                "values": as_json(decoded),
                "fingerprint": decoded.fingerprint(),
                "replacing": sorted(field.name for field in decoded.fields_forcing_replacement(previous or decoded)),
            }
            previous = decoded
