"""CloudFormation's resource types for Lambda functions, state machines and schedules."""

import json

from cdk_settle_testing.cloudformation.records import Json
from cdk_settle_testing.cloudformation.resource_types.base import NativeResource, ResourceTypes
from cdk_settle_testing.cloudformation.resource_types.world_backed import WorldBacked
from cdk_settle_testing.errors import ResourceFailed, UsageError
from cdk_settle_testing.lambda_.functions import Function
from cdk_settle_testing.stepfunctions.execution import StateMachineDefinition
from cdk_settle_testing.stepfunctions.language import validate

DEFAULT_TIMEOUT = 3


class LambdaFunction(WorldBacked):
    create_only = ("FunctionName",)

    def create(self) -> None:
        if self.world.placeholders and self.properties.get("Handler") not in self.world.functions.loaders:
            raise UsageError("Its code does not run in the test cloud")
        name = self.name("FunctionName")
        self.set_id_and_attributes(name, Arn=self.world.arn("lambda", f"function:{name}"))
        self.update({})

    def update(self, old: Json) -> None:
        arn = self.resource.attributes["Arn"]
        timeout = float(self.properties.get("Timeout", DEFAULT_TIMEOUT))
        log_group = self.properties.get("LoggingConfig", {}).get("LogGroup", f"/aws/lambda/{self.id}")
        function = Function(self.id, arn, self.properties["Role"], timeout, log_group, self.properties)
        code = self.properties.get("Code", {})
        if self.world.all_native_types and self.world.runs_deployed_code and "S3Key" in code:
            function.package = (
                self.world.cloud.client("s3").get_object(Bucket=code["S3Bucket"], Key=code["S3Key"])["Body"].read()
            )
        self.world.functions.deployed[arn] = function

    def delete(self) -> None:
        self.world.functions.deployed.pop(self.resource.attributes["Arn"], None)


class EventInvokeConfig(WorldBacked):
    create_only = ("FunctionName", "Qualifier")

    def create(self) -> None:
        self.set_id_and_attributes(f"{self.properties['FunctionName']}|{self.properties['Qualifier']}")
        self.update({})

    def update(self, old: Json) -> None:
        self.world.functions.retry_attempts[self._function] = int(self.properties.get("MaximumRetryAttempts", 2))

    def delete(self) -> None:
        self.world.functions.retry_attempts.pop(self._function, None)

    @property
    def _function(self) -> str:
        return self.world.arn("lambda", f"function:{self.properties['FunctionName'].rpartition(':')[2]}")


class Schedule(NativeResource):
    service, name_property, name_limit, create_only = "scheduler", "Name", 64, ("Name",)

    def create(self) -> None:
        request = self.properties_with_name()
        self.set_id_and_attributes(request["Name"], Arn=self.call("create_schedule", request)["ScheduleArn"])

    def update(self, old: Json) -> None:
        self.call("update_schedule", self.properties | {"Name": self.id})

    def delete(self) -> None:
        self.api.delete_schedule(Name=self.id, **self.pick("GroupName"))


class StateMachine(WorldBacked):
    create_only = ("StateMachineName",)

    def create(self) -> None:
        name = self.name("StateMachineName", 80)
        machine = self._machine(self.world.arn("states", f"stateMachine:{name}"))
        self.set_id_and_attributes(machine.arn, Arn=machine.arn, Name=name)
        self.world.step_functions.machines[machine.arn] = machine

    def update(self, old: Json) -> None:
        self.world.step_functions.machines[self.id] = self._machine(self.id)

    def delete(self) -> None:
        self.world.step_functions.remove_machine(self.id)

    def _machine(self, arn: str) -> StateMachineDefinition:
        text = self.properties.get("DefinitionString") or json.dumps(self.properties["Definition"])
        for key, value in self.properties.get("DefinitionSubstitutions", {}).items():
            text = text.replace("${" + key + "}", str(value))
        try:
            definition = json.loads(text)
        except ValueError as error:
            raise ResourceFailed(f"Invalid State Machine Definition: 'INVALID_JSON_DESCRIPTION: {error}'") from error
        validate(definition)
        key = self.properties.get("EncryptionConfiguration", {}).get("KmsKeyId")
        return StateMachineDefinition(arn, self.properties["RoleArn"], definition, self.world.now(), key)


RESOURCE_TYPES = ResourceTypes(
    always={
        "AWS::Lambda::Function": LambdaFunction,
        "AWS::Lambda::EventInvokeConfig": EventInvokeConfig,
        "AWS::StepFunctions::StateMachine": StateMachine,
    },
    with_all_native_types={"AWS::Scheduler::Schedule": Schedule},
)
