"""A custom resource provider that responds from a state machine, in the way that the resource's properties request.

Name is the physical id. Fail requests a failure, Padding a long response, and Cluster an ECS cluster.
"""

import json
import urllib.request

import boto3

machines, ecs = boto3.client("stepfunctions"), boto3.client("ecs")


def handler(event, _context):
    if "RequestType" in event:
        machine = event["ResourceProperties"]["Machine"]
        machines.start_execution(stateMachineArn=machine, name=event["RequestId"], input=json.dumps({"request": event}))
        return None
    request = event["request"]
    properties = request["ResourceProperties"]
    deleting = request["RequestType"] == "Delete"
    if "Cluster" in properties and not deleting:
        if not ecs.describe_clusters(clusters=[properties["Cluster"]])["clusters"]:
            ecs.create_cluster(clusterName=properties["Cluster"])
        if "step" not in event:
            return {"seconds": 600}
    answer = {name: request[name] for name in ("StackId", "RequestId", "LogicalResourceId")} | {
        "Status": "FAILED" if request["RequestType"] in properties.get("Fail", []) else "SUCCESS",
        "Reason": "as asked",
        "PhysicalResourceId": request["PhysicalResourceId"] if deleting else properties["Name"],
        "Data": {} if deleting else {"Padding": "x" * int(properties.get("Padding", 0))},
    }
    urllib.request.urlopen(urllib.request.Request(request["ResponseURL"], json.dumps(answer).encode(), method="PUT"))
    return {"seconds": 0}
