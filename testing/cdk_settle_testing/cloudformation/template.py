"""Evaluates a template: its parameters, conditions, dependencies and intrinsic functions."""

from __future__ import annotations

import base64
import graphlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from cdk_settle_testing.cloudformation.records import Json, StackResource
from cdk_settle_testing.cloudformation.resource_types.catalog import class_for_resource_type, is_custom_resource_type
from cdk_settle_testing.cloudformation.sources import read_ssm_parameter
from cdk_settle_testing.emulator_services import EmulatorServices
from cdk_settle_testing.errors import EmulatorUsageError, ResourceOperationFailed

AWS_NO_VALUE = object()
SSM_DYNAMIC_REFERENCE_PATTERN = re.compile(r"\{\{resolve:ssm:([^}]+)\}\}")
FN_SUB_VARIABLE_PATTERN = re.compile(r"\$\{([^}]*)\}")


def stringify_scalars(value: Any) -> Any:
    """Turn every scalar into a string, as CloudFormation does for custom resources."""
    if isinstance(value, dict):
        return {key: stringify_scalars(item) for key, item in value.items()}
    if isinstance(value, list):
        return [stringify_scalars(item) for item in value]
    return str(value).lower() if isinstance(value, bool) else str(value)


def referenced_logical_ids(value: Any) -> Iterator[str]:
    """Yield the logical ids and parameter names that Ref, Fn::GetAtt and Fn::Sub refer to in a value."""
    match value:
        case {"Ref": str(name)} if len(value) == 1:
            yield name
        case {"Fn::GetAtt": target}:
            yield target.partition(".")[0] if isinstance(target, str) else target[0]
        case {"Fn::Sub": argument}:
            text, variables = (argument, {}) if isinstance(argument, str) else argument
            names = [
                name for name in FN_SUB_VARIABLE_PATTERN.findall(text) if name not in variables and name[:1] != "!"
            ]
            yield from (name.partition(".")[0] for name in names)
            yield from referenced_logical_ids(list(variables.values()))
        case dict() | list():
            for item in value.values() if isinstance(value, dict) else value:
                yield from referenced_logical_ids(item)


class TemplateStackContext(Protocol):
    """The part of `Stack` in which a template's references are resolved."""

    name: str
    stack_id: str
    resources: dict[str, StackResource]

    @property
    def emulator(self) -> EmulatorServices: ...

    def exports_of_all_stacks(self) -> Json: ...

    def outputs_of_stack(self, stack_name: str, account: str, region: str) -> Json: ...


class Template:
    def __init__(
        self,
        stack: TemplateStackContext,
        body: Mapping[str, Any],
        parameters: Mapping[str, Any],
        tags: Mapping[str, str] | None = None,
        text: str | None = None,
    ) -> None:
        self.body = body
        self.text = text
        self.tags = dict(tags or {})
        self.parameters: dict[str, str] = {}
        """Maps each template parameter to the value that the caller gave, or to its default."""
        self.stored_values: dict[str, str] = {}
        """Parameters of the type AWS::SSM::Parameter::Value have these values from Parameter Store."""
        self.imports: set[str] = set()
        self._stack = stack
        if stack.emulator.placeholders:
            stack.emulator.placeholders.record_imports_used_as_ids_or_arns(body)
        self._values = self._pseudo_parameters() | self._resolve_parameters(parameters)
        self.resources = self._entries_with_true_condition("Resources")
        self.outputs = self._entries_with_true_condition("Outputs")
        self.graph = {
            name: self._resource_dependencies(name, definition) for name, definition in self.resources.items()
        }
        try:
            graphlib.TopologicalSorter(self.graph).prepare()
        except graphlib.CycleError as error:
            raise EmulatorUsageError(f"Circular dependency between resources: {error.args[1]}") from None

    def resolve_resource(self, name: str) -> StackResource:
        """Return the resource as the template declares it, with references resolved against the stack's current
        resources.
        """
        emulator, definition = self._stack.emulator, self.resources[name]
        kind, properties = definition["Type"], self.resolve_intrinsics(definition.get("Properties", {}))
        if emulator.all_native_types:
            properties = self._resolve_ssm_references(properties)
        if is_custom_resource_type(emulator, kind):
            properties = stringify_scalars(properties)
        elif self.tags:
            properties = class_for_resource_type(emulator, kind).with_stack_tags(properties, self.tags)
        return StackResource(
            name,
            kind,
            properties,
            metadata=self.resolve_intrinsics(definition.get("Metadata", {})),
            depends_on=self.graph[name],
            deletion_policy=definition.get("DeletionPolicy", "Delete"),
        )

    def resolve_intrinsics(self, value: Any) -> Any:
        if isinstance(value, list):
            return [item for item in map(self.resolve_intrinsics, value) if item is not AWS_NO_VALUE]
        if not isinstance(value, dict):
            return value
        if len(value) == 1:
            [(name, argument)] = value.items()
            if name == "Ref" or name.startswith("Fn::"):
                return self._evaluate_intrinsic(name, self.resolve_intrinsics(argument))
        return {key: item for key, raw in value.items() if (item := self.resolve_intrinsics(raw)) is not AWS_NO_VALUE}

    def _resolve_ssm_references(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._resolve_ssm_references(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._resolve_ssm_references(item) for item in value]
        if not isinstance(value, str):
            return value
        try:
            return SSM_DYNAMIC_REFERENCE_PATTERN.sub(lambda found: self._parameter_store_value(found[1]), value)
        except EmulatorUsageError as error:
            raise ResourceOperationFailed(str(error)) from None

    def _parameter_store_value(self, name: str) -> str:
        emulator = self._stack.emulator
        try:
            return read_ssm_parameter(emulator.cloud, name)
        except EmulatorUsageError:
            if not emulator.placeholders:
                raise
        return emulator.placeholders.generate_value("AWS::SSM::Parameter", name, "Parameter Store does not have it.")

    def _placeholder_for_missing_value_or_fail(self, type_name: str, name: str, failure: str) -> str:
        """Return a made-up value for a missing one if `uses_placeholders` is set, or else fail the resource."""
        if placeholders := self._stack.emulator.placeholders:
            return placeholders.generate_value(type_name, name, f"{failure}.")
        raise ResourceOperationFailed(failure)

    def _evaluate_intrinsic(self, name: str, argument: Any) -> Any:
        match name, argument:
            case "Ref", str():
                return self._evaluate_ref(argument)
            case "Fn::GetAtt", str():
                return self._evaluate_get_att(*argument.split(".", 1))
            case "Fn::GetAtt", [logical_id, attribute]:
                return self._evaluate_get_att(logical_id, attribute)
            case "Fn::Join", [separator, list(parts)]:
                return separator.join(stringify_scalars(parts))
            case "Fn::Split", [separator, str(text)]:
                return text.split(separator)
            case "Fn::Select", [index, list(items)] if 0 <= int(index) < len(items):
                return items[int(index)]
            case "Fn::Sub", str():
                return self._evaluate_sub(argument, {})
            case "Fn::Sub", [text, variables]:
                return self._evaluate_sub(text, variables)
            case "Fn::GetAZs", str():
                return [(argument or self._stack.emulator.region) + zone for zone in "abc"]
            case "Fn::Base64", str():
                return base64.b64encode(argument.encode()).decode()
            case "Fn::FindInMap", [mapping, first, second]:
                return self.body["Mappings"][mapping][first][second]
            case "Fn::FindInMap", [mapping, first, second, {"DefaultValue": default}]:
                return self.body["Mappings"][mapping].get(first, {}).get(second, default)
            case "Fn::ImportValue", str():
                return self._evaluate_import_value(argument)
            case "Fn::GetStackOutput", {"StackName": stack, "OutputName": output}:
                return self._evaluate_get_stack_output(stack, output, argument.get("Region"), argument.get("RoleArn"))
        return self._placeholder_for_missing_value_or_fail(
            name, repr(argument), f"Template error: cannot evaluate {name} of {argument!r}"
        )

    def _evaluate_ref(self, name: str) -> Any:
        return self._values[name] if name in self._values else self._get_stack_resource(name).physical_id

    def _get_stack_resource(self, name: str) -> StackResource:
        if name not in self._stack.resources:
            raise ResourceOperationFailed(f"Template error: unresolved resource dependency {name}")
        return self._stack.resources[name]

    def _evaluate_get_att(self, logical_id: str, attribute: str) -> Any:
        resource = self._get_stack_resource(logical_id)
        try:
            return resource.attributes[attribute]
        except KeyError:
            emulator = self._stack.emulator
            if (
                emulator.placeholders
                and not is_custom_resource_type(emulator, resource.type)
                and not attribute.startswith("Outputs.")
            ):
                name = f"{resource.physical_id}.{attribute}"
                return emulator.placeholders.generate_value("Fn::GetAtt", name, "The attribute is not modelled.")
            raise ResourceOperationFailed(
                f"CustomResource attribute error: Vendor response doesn't contain {attribute} attribute"
                f" in object {logical_id}"
                if is_custom_resource_type(self._stack.emulator, resource.type)
                else f"Requested attribute {attribute} does not exist in schema for {resource.type}"
            ) from None

    def _evaluate_sub(self, text: str, variables: Json) -> str:
        def substitute(match: re.Match[str]) -> str:
            name = match[1]
            if name.startswith("!"):
                return "${" + name[1:] + "}"
            if name in variables:
                return str(variables[name])
            return str(self._evaluate_get_att(*name.split(".", 1)) if "." in name else self._evaluate_ref(name))

        return FN_SUB_VARIABLE_PATTERN.sub(substitute, text)

    def _evaluate_import_value(self, name: str) -> Any:
        if name in (exports := self._stack.exports_of_all_stacks()):
            self.imports.add(name)
            return exports[name]
        return self._placeholder_for_missing_value_or_fail("Fn::ImportValue", name, f"No export named {name} found")

    def _evaluate_get_stack_output(self, stack_name: str, name: str, region: str | None, role_arn: str | None) -> Any:
        here = self._stack.emulator
        account = role_arn.split(":")[4] if role_arn else here.account
        outputs = self._stack.outputs_of_stack(stack_name, account, region or here.region)
        if name not in outputs:
            failure = f"Output {name} was not found in stack {stack_name}"
            return self._placeholder_for_missing_value_or_fail("Fn::GetStackOutput", f"{stack_name}.{name}", failure)
        return outputs[name]

    def _pseudo_parameters(self) -> Json:
        emulator = self._stack.emulator
        return {
            "AWS::AccountId": emulator.account,
            "AWS::Region": emulator.region,
            "AWS::Partition": emulator.partition,
            "AWS::URLSuffix": "amazonaws.com.cn" if emulator.partition == "aws-cn" else "amazonaws.com",
            "AWS::StackName": self._stack.name,
            "AWS::StackId": self._stack.stack_id,
            "AWS::NotificationARNs": [],
            "AWS::NoValue": AWS_NO_VALUE,
        }

    def _resolve_parameters(self, given: Mapping[str, Any]) -> Json:
        declared = self.body.get("Parameters", {})
        if unknown := sorted(given.keys() - declared.keys()):
            raise EmulatorUsageError(f"Parameters: {unknown} do not exist in the template")
        values = {}
        for name, parameter in declared.items():
            if name not in given and "Default" not in parameter:
                raise EmulatorUsageError(f"Parameters: [{name}] must have values")
            value = stringify_scalars(given.get(name, parameter.get("Default")))
            self.parameters[name] = ",".join(value) if isinstance(value, list) else value
            if self._stack.emulator.all_native_types and parameter["Type"].startswith("AWS::SSM::Parameter::Value<"):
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
        """Return a copy with each Fn::If replaced by its chosen branch. The other may name missing resources."""
        if isinstance(value, dict):
            if "Fn::If" in value:
                condition, yes, no = value["Fn::If"]
                return self._evaluate_ifs(yes if self._condition_is_true({"Condition": condition}) else no)
            return {key: self._evaluate_ifs(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._evaluate_ifs(item) for item in value]
        if value is None:
            raise EmulatorUsageError("'null' values are not allowed in templates")
        return value

    def _condition_is_true(self, condition: Any) -> bool:
        match condition:
            case {"Condition": name} if name in self.body.get("Conditions", {}):
                return self._condition_is_true(self.body["Conditions"][name])
            case {"Fn::Equals": [left, right]}:
                return bool(
                    stringify_scalars(self.resolve_intrinsics(left))
                    == stringify_scalars(self.resolve_intrinsics(right))
                )
            case {"Fn::Not": [inner]}:
                return not self._condition_is_true(inner)
            case {"Fn::And": parts}:
                return all(map(self._condition_is_true, parts))
            case {"Fn::Or": parts}:
                return any(map(self._condition_is_true, parts))
        raise EmulatorUsageError(f"Template format error: cannot evaluate the condition {condition!r}")

    def _resource_dependencies(self, name: str, definition: Json) -> frozenset[str]:
        explicit = definition.get("DependsOn", [])
        needs = {explicit} if isinstance(explicit, str) else set(explicit)
        needs |= (
            set(referenced_logical_ids([definition.get("Properties"), definition.get("Metadata")]))
            - self._values.keys()
        )
        if unknown := sorted(needs - self.resources.keys()):
            raise EmulatorUsageError(f"Template format error: Unresolved resource dependencies {unknown} in {name}")
        return frozenset(needs)
