import pytest


class Workloads:
    """What people run in the cluster "web" without the stack knowing."""

    def __init__(self, cloud):
        self._ecs = cloud.ecs
        container = {"name": "app", "image": "app", "memory": 128}
        self._ecs.register_task_definition(family="app", containerDefinitions=[container])

    def service(self, name, provider=None):
        where = {"capacityProviderStrategy": [{"capacityProvider": provider, "weight": 1}]} if provider else {}
        self._ecs.create_service(cluster="web", serviceName=name, taskDefinition="app", desiredCount=1, **where)

    def tasks(self, count=1):
        started = self._ecs.run_task(cluster="web", taskDefinition="app", launchType="FARGATE", count=count)
        return [task["taskArn"].rpartition("/")[2] for task in started["tasks"]]

    def instance(self):
        self._ecs.register_container_instance(cluster="web")

    def statuses(self, tasks):
        return [task["lastStatus"] for task in self._ecs.describe_tasks(cluster="web", tasks=tasks)["tasks"]]


@pytest.fixture
def workloads(cloud):
    return Workloads(cloud)
