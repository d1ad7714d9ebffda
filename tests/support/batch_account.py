"""What a Batch environment needs from the account, and what others attach to it."""


class Account:
    """What exists in the account outside the stack. The environment of most tests is named "jobs"."""

    def __init__(self, cloud):
        self._cloud = cloud

    def role(self, name, path="/"):
        return self._cloud.iam.create_role(RoleName=name, Path=path, AssumeRolePolicyDocument="{}")["Role"]["Arn"]

    def roles(self):
        return [role["RoleName"] for role in self._cloud.iam.list_roles()["Roles"]]

    def default_network(self):
        ec2 = self._cloud.ec2
        (vpc,) = ec2.describe_vpcs(Filters=[{"Name": "is-default", "Values": ["true"]}])["Vpcs"]
        inside = [{"Name": "vpc-id", "Values": [vpc["VpcId"]]}]
        subnets = sorted(subnet["SubnetId"] for subnet in ec2.describe_subnets(Filters=inside)["Subnets"])
        groups = ec2.describe_security_groups(Filters=inside)["SecurityGroups"]
        return vpc["VpcId"], subnets, [group["GroupId"] for group in groups if group["GroupName"] == "default"]

    def delete_default_vpc(self):
        vpc, subnets, _ = self.default_network()
        for subnet in subnets:
            self._cloud.ec2.delete_subnet(SubnetId=subnet)
        self._cloud.ec2.delete_vpc(VpcId=vpc)

    def queue(self, name, environment="jobs"):
        order = [{"order": 1, "computeEnvironment": environment}]
        self._cloud.batch.create_job_queue(jobQueueName=name, priority=1, computeEnvironmentOrder=order)
        self._cloud.clock.advance(15)

    def queues(self):
        found = self._cloud.batch.describe_job_queues()["jobQueues"]
        return {queue["jobQueueName"]: queue["state"] for queue in found if queue["status"] != "DELETED"}
