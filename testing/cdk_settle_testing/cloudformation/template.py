"""Evaluates a template: its parameters, conditions, dependencies and intrinsic functions."""

from __future__ import annotations

import base64
import graphlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from cdk_settle_testing.cloudformation.records import Json, Resource
from cdk_settle_testing.cloudformation.resource_types.catalog import is_custom, native_class
from cdk_settle_testing.cloudformation.sources import stored_parameter
from cdk_settle_testing.errors import ResourceFailed, UsageError
from cdk_settle_testing.world_services import WorldServices

NO_VALUE = object()
DYNAMIC_REFERENCE = re.compile(r"\{\{resolve:ssm:([^}]+)\}\}")
SUB_VARIABLE = re.compile(r"\$\{([^}]*)\}")


def stringify(value: Any) -> Any:
    """Turn every scalar into a string, as CloudFormation does for custom resources."""
    if isinstance(value, dict):
        return {key: stringify(item) for key, item in value.items()}
    if isinstance(value, list):
        return [stringify(item) for item in value]
    return str(value).lower() if isinstance(value, bool) else str(value)


def references(value: Any) -> Iterator[str]:
    """Yield the logical ids and parameter names that Ref, Fn::GetAtt and Fn::Sub refer to in a value."""
    match value:
        case {"Ref": str(name)} if len(value) == 1:
            yield name
        case {"Fn::GetAtt": target}:
            yield target.partition(".")[0] if isinstance(target, str) else target[0]
        case {"Fn::Sub": argument}:
            text, variables = (argument, {}) if isinstance(argument, str) else argument
            names = [name for name in SUB_VARIABLE.findall(text) if name not in variables and name[:1] != "!"]
            yield from (name.partition(".")[0] for name in names)
            yield from references(list(variables.values()))
        case dict() | list():
            for item in value.values() if isinstance(value, dict) else value:
                yield from references(item)


class TemplateScope(Protocol):
    """The part of `Stack` in which a template's references are resolved."""

    name: str
    stack_id: str
    resources: dict[str, Resource]

    @property
    def world(self) -> WorldServices: ...

    def exports_of_all_stacks(self) -> Json: ...

    def outputs_of(self, stack_name: str, account: str, region: str) -> Json: ...


class Template:
    def __init__(
        self,
        stack: TemplateScope,
        body: Mapping[str, Any],
        parameters: Mapping[str, Any],
        tags: Mapping[str, str] | None = None,
        text: str | None = None,
    ) -> None:
        self.body = body
        self.text = text
        self.tags = dict(tags or {})
        self.parameters: dict[str, str] = {}
        """Each parameter has the value that the caller gave, or its default."""
        self.stored_values: dict[str, str] = {}
        """These are the values from Parameter Store of the parameters whose type is AWS::SSM::Parameter::Value."""
        self.imports: set[str] = set()
        self._stack = stack
        if stack.world.placeholders:
            stack.world.placeholders.record_expected_formats(body)
        self._values = self._pseudo_parameters() | self._parameters(parameters)
        self.resources = self._entries_with_true_condition("Resources")
        self.outputs = self._entries_with_true_condition("Outputs")
        self.graph = {name: self._dependencies(name, definition) for name, definition in self.resources.items()}
        try:
            graphlib.TopologicalSorter(self.graph).prepare()
        except graphlib.CycleError as error:
            raise UsageError(f"Circular dependency between resources: {error.args[1]}") from None

    def declared(self, name: str) -> Resource:
        """Return the resource as the template declares it, with references resolved against the stack's current
        resources.
        """
        world, definition = self._stack.world, self.resources[name]
        kind, properties = definition["Type"], self.resolve(definition.get("Properties", {}))
        if world.all_native_types:
            properties = self._with_stored_values(properties)
        if is_custom(world, kind):
            properties = stringify(properties)
        elif self.tags:
            properties = native_class(world, kind).with_stack_tags(properties, self.tags)
        return Resource(
            name,
            kind,
            properties,
            metadata=self.resolve(definition.get("Metadata", {})),
            depends_on=self.graph[name],
            deletion_policy=definition.get("DeletionPolicy", "Delete"),
        )

    def resolve(self, value: Any) -> Any:
        if isinstance(value, list):
            return [item for item in map(self.resolve, value) if item is not NO_VALUE]
        if not isinstance(value, dict):
            return value
        if len(value) == 1:
            [(name, argument)] = value.items()
            if name == "Ref" or name.startswith("Fn::"):
                return self._evaluate_function(name, self.resolve(argument))
        return {key: item for key, raw in value.items() if (item := self.resolve(raw)) is not NO_VALUE}

    def _with_stored_values(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._with_stored_values(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_stored_values(item) for item in value]
        if not isinstance(value, str):
            return value
        try:
            return DYNAMIC_REFERENCE.sub(lambda found: self._parameter_store_value(found[1]), value)
        except UsageError as error:
            raise ResourceFailed(str(error)) from None

    def _parameter_store_value(self, name: str) -> str:
        world = self._stack.world
        try:
            return stored_parameter(world.cloud, name)
        except UsageError:
            if not world.placeholders:
                raise
        return world.placeholders.generate_value("AWS::SSM::Parameter", name, "Parameter Store does not have it.")

    def _placeholder_or_failure(self, type_name: str, name: str, failure: str) -> str:
        """Return a placeholder for a missing value if the world uses placeholders, and otherwise fail the resource."""
        if placeholders := self._stack.world.placeholders:
            return placeholders.generate_value(type_name, name, f"{failure}.")
        raise ResourceFailed(failure)

    def _evaluate_function(self, name: str, argument: Any) -> Any:
        match name, argument:
            case "Ref", str():
                return self._ref(argument)
            case "Fn::GetAtt", str():
                return self._get_att(*argument.split(".", 1))
            case "Fn::GetAtt", [logical_id, attribute]:
                return self._get_att(logical_id, attribute)
            case "Fn::Join", [separator, list(parts)]:
                return separator.join(stringify(parts))
            case "Fn::Split", [separator, str(text)]:
                return text.split(separator)
            case "Fn::Select", [index, list(items)] if 0 <= int(index) < len(items):
                return items[int(index)]
            case "Fn::Sub", str():
                return self._sub(argument, {})
            case "Fn::Sub", [text, variables]:
                return self._sub(text, variables)
            case "Fn::GetAZs", str():
                return [(argument or self._stack.world.region) + zone for zone in "abc"]
            case "Fn::Base64", str():
                return base64.b64encode(argument.encode()).decode()
            case "Fn::FindInMap", [mapping, first, second]:
                return self.body["Mappings"][mapping][first][second]
            case "Fn::FindInMap", [mapping, first, second, {"DefaultValue": default}]:
                return self.body["Mappings"][mapping].get(first, {}).get(second, default)
            case "Fn::ImportValue", str():
                return self._import(argument)
            case "Fn::GetStackOutput", {"StackName": stack, "OutputName": output}:
                return self._output(stack, output, argument.get("Region"), argument.get("RoleArn"))
        return self._placeholder_or_failure(
            name, repr(argument), f"Template error: cannot evaluate {name} of {argument!r}"
        )

    def _ref(self, name: str) -> Any:
        return self._values[name] if name in self._values else self._resource(name).physical_id

    def _resource(self, name: str) -> Resource:
        if name not in self._stack.resources:
            raise ResourceFailed(f"Template error: unresolved resource dependency {name}")
        return self._stack.resources[name]

    def _get_att(self, logical_id: str, attribute: str) -> Any:
        resource = self._resource(logical_id)
        try:
            return resource.attributes[attribute]
        except KeyError:
            world = self._stack.world
            if world.placeholders and not is_custom(world, resource.type) and not attribute.startswith("Outputs."):
                name = f"{resource.physical_id}.{attribute}"
                return world.placeholders.generate_value("Fn::GetAtt", name, "The attribute is not modelled.")
            raise ResourceFailed(
                f"CustomResource attribute error: Vendor response doesn't contain {attribute} attribute"
                f" in object {logical_id}"
                if is_custom(self._stack.world, resource.type)
                else f"Requested attribute {attribute} does not exist in schema for {resource.type}"
            ) from None

    def _sub(self, text: str, variables: Json) -> str:
        def substitute(match: re.Match[str]) -> str:
            name = match[1]
            if name.startswith("!"):
                return "${" + name[1:] + "}"
            if name in variables:
                return str(variables[name])
            return str(self._get_att(*name.split(".", 1)) if "." in name else self._ref(name))

        return SUB_VARIABLE.sub(substitute, text)

    def _import(self, name: str) -> Any:
        if name in (exports := self._stack.exports_of_all_stacks()):
            self.imports.add(name)
            return exports[name]
        return self._placeholder_or_failure("Fn::ImportValue", name, f"No export named {name} found")

    def _output(self, stack_name: str, name: str, region: str | None, role_arn: str | None) -> Any:
        here = self._stack.world
        account = role_arn.split(":")[4] if role_arn else here.account
        outputs = self._stack.outputs_of(stack_name, account, region or here.region)
        if name not in outputs:
            failure = f"Output {name} was not found in stack {stack_name}"
            return self._placeholder_or_failure("Fn::GetStackOutput", f"{stack_name}.{name}", failure)
        return outputs[name]

    def _pseudo_parameters(self) -> Json:
        world = self._stack.world
        return {
            "AWS::AccountId": world.account,
            "AWS::Region": world.region,
            "AWS::Partition": world.partition,
            "AWS::URLSuffix": "amazonaws.com.cn" if world.partition == "aws-cn" else "amazonaws.com",
            "AWS::StackName": self._stack.name,
            "AWS::StackId": self._stack.stack_id,
            "AWS::NotificationARNs": [],
            "AWS::NoValue": NO_VALUE,
        }

    def _parameters(self, given: Mapping[str, Any]) -> Json:
        declared = self.body.get("Parameters", {})
        if unknown := sorted(given.keys() - declared.keys()):
            raise UsageError(f"Parameters: {unknown} do not exist in the template")
        values = {}
        for name, parameter in declared.items():
            if name not in given and "Default" not in parameter:
                raise UsageError(f"Parameters: [{name}] must have values")
            value = stringify(given.get(name, parameter.get("Default")))
            self.parameters[name] = ",".join(value) if isinstance(value, list) else value
            if self._stack.world.all_native_types and parameter["Type"].startswith("AWS::SSM::Parameter::Value<"):
                value = self.stored_values[name] = self._parameter_store_value(value)
            values[name] = value.split(",") if "List" in parameter["Type"] and isinstance(value, str) else value
        return values

    def _entries_with_true_condition(self, section: str) -> dict[str, Json]:
        return {
            name: self._evaluate_ifs(definition)
            for name, definition in self.body.get(section, {}).items()
            if "Condition" not in definition or self._condition_is_true({"Condition": definition["Condition"]})
        }

    def _evaluate_ifs(self, value: Any) -> Any:
        """Return a copy with each Fn::If evaluated, because the unused branch may refer to missing resources."""
        if isinstance(value, dict):
            if "Fn::If" in value:
                condition, yes, no = value["Fn::If"]
                return self._evaluate_ifs(yes if self._condition_is_true({"Condition": condition}) else no)
            return {key: self._evaluate_ifs(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._evaluate_ifs(item) for item in value]
        if value is None:
            raise UsageError("'null' values are not allowed in templates")
        return value

    def _condition_is_true(self, condition: Any) -> bool:
        match condition:
            case {"Condition": name} if name in self.body.get("Conditions", {}):
                return self._condition_is_true(self.body["Conditions"][name])
            case {"Fn::Equals": [left, right]}:
                return bool(stringify(self.resolve(left)) == stringify(self.resolve(right)))
            case {"Fn::Not": [inner]}:
                return not self._condition_is_true(inner)
            case {"Fn::And": parts}:
                return all(map(self._condition_is_true, parts))
            case {"Fn::Or": parts}:
                return any(map(self._condition_is_true, parts))
        raise UsageError(f"Template format error: cannot evaluate the condition {condition!r}")

    def _dependencies(self, name: str, definition: Json) -> frozenset[str]:
        explicit = definition.get("DependsOn", [])
        needs = {explicit} if isinstance(explicit, str) else set(explicit)
        needs |= set(references([definition.get("Properties"), definition.get("Metadata")])) - self._values.keys()
        if unknown := sorted(needs - self.resources.keys()):
            raise UsageError(f"Template format error: Unresolved resource dependencies {unknown} in {name}")
        return frozenset(needs)
