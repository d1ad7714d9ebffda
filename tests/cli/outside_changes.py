"""Changes that someone else makes after a plan was saved, or while a prompt is open."""


def start_service(cloud, cluster):
    cloud.ecs.register_task_definition(family="api", containerDefinitions=[{"name": "a", "image": "a", "memory": 512}])
    cloud.ecs.create_service(cluster=cluster, serviceName="api", taskDefinition="api", desiredCount=1)
