"""A minimal custom resource provider and its templates. A resource's properties choose how the handler behaves."""

import contextlib
import json

FUNCTION = {"Fn::GetAtt": ["Function", "Arn"]}
WAITER = {
    "StartAt": "Pause",
    "States": {
        "Pause": {"Type": "Wait", "SecondsPath": "$.seconds", "Next": "Answer"},
        "Answer": {"Type": "Task", "Resource": "${Function}", "Retry": [{"ErrorEquals": ["States.ALL"]}], "End": True},
    },
}


class Toy:
    """`Name` is the physical id. `<RequestType>Takes` delays the response, and `<RequestType>Fails` makes it FAILED."""

    def __init__(self):
        self.cold_starts = 0
        self.on_event = lambda event, context: None
        self.on_task = None
        self.encode = lambda response: json.dumps(response).encode()

    def __call__(self, session, clock, put):
        self.cold_starts += 1
        self.client, self.clock, self.put = session.client, clock, put
        return self.handle

    def handle(self, event, context):
        if "RequestType" not in event:
            return self.on_task(event, context) if self.on_task else self.respond(event["request"])
        self.on_event(event, context)
        properties = event["ResourceProperties"]
        seconds = properties.get(event["RequestType"] + "Takes")
        if seconds is None:
            return self.respond(event)
        states = self.client("stepfunctions")
        with contextlib.suppress(states.exceptions.ExecutionAlreadyExists):
            payload = json.dumps({"request": event, "seconds": int(seconds)})
            states.start_execution(stateMachineArn=properties["Waiter"], name=event["RequestId"], input=payload)
        return None

    def respond(self, event):
        kind, properties = event["RequestType"], event["ResourceProperties"]
        response = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
        response["PhysicalResourceId"] = event["PhysicalResourceId"] if kind == "Delete" else properties["Name"]
        if kind + "Fails" in properties:
            response |= {"Status": "FAILED", "Reason": f"{kind} was told to fail"}
        else:
            response |= {"Status": "SUCCESS", "Data": {"Name": properties["Name"], "Count": 1}}
        status = self.put(event["ResponseURL"], self.encode(response))
        if status != 200:
            raise OSError(f"HTTP {status}")


def allow(action, resource="*", **condition):
    return {"Effect": "Allow", "Action": action, "Resource": resource, "Condition": condition}


def native(kind, **properties):
    return {"Type": f"AWS::{kind}", "Properties": properties}


def role(service, *statements, **properties):
    trust = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": f"{service}.amazonaws.com"}}
    policies = [{"PolicyName": "Inline", "PolicyDocument": {"Statement": list(statements)}}]
    return native("IAM::Role", AssumeRolePolicyDocument={"Statement": [trust]}, Policies=policies, **properties)


def policy(*statements, kind="IAM::Policy"):
    document = {"Version": "2012-10-17", "Statement": list(statements)}
    return native(kind, Roles=[{"Ref": "Role"}], PolicyDocument=document)


def thing(name="a", *, after=(), **properties):
    wiring = {"ServiceToken": FUNCTION, "Waiter": {"Ref": "Waiter"}, "Name": name}
    return {"Type": "Custom::SettleThing", "Properties": wiring | properties, "DependsOn": ["Start", *after]}


def template(*statements, waiter=WAITER, **resources):
    provider = {
        "Role": role("lambda", *statements),
        "Function": native("Lambda::Function", Role={"Fn::GetAtt": ["Role", "Arn"]}, Timeout=30),
        "WaiterRole": role("states", allow("lambda:InvokeFunction", FUNCTION)),
        "Waiter": native(
            "StepFunctions::StateMachine",
            RoleArn={"Fn::GetAtt": ["WaiterRole", "Arn"]},
            DefinitionString={"Fn::Sub": [json.dumps(waiter), {"Function": FUNCTION}]},
        ),
        "Start": policy(allow("states:StartExecution", {"Ref": "Waiter"})),
    }
    return {"Resources": provider | resources}


def story(result):
    """Return each request of the result as (request type, physical id, Name property)."""
    return [
        (request.type, request.event.get("PhysicalResourceId"), request.event["ResourceProperties"]["Name"])
        for request in result.requests
    ]


def system_tags(stack, logical_id):
    values = {"stack-name": "App", "stack-id": stack.stack_id, "logical-id": logical_id}
    return {f"aws:cloudformation:{key}": value for key, value in values.items()}
