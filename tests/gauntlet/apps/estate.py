"""The estate from cdk-settle's constructs."""

from typing import Any

from aws_cdk import App, CfnResource, RemovalPolicy
from aws_cdk import aws_batch as batch
from constructs import Construct

from cdk_settle import (
    BatchFargateEnvironment,
    BatchUnmanagedEnvironment,
    EcsCluster,
    EmrCluster,
    FargateWebService,
    StrictProfile,
)
from examples.fargate_estate.app import FargateEstate
from local_cloud import FAILING_RESOURCE
from tests.gauntlet.apps.adoption import add_adopters
from tests.gauntlet.blueprints import APPLICATIONS, EMR_NAME, ESTATE, Estate


class EstateStack(FargateEstate):
    def __init__(self, app: App, estate: Estate) -> None:
        self._estate = estate
        super().__init__(app, ESTATE)
        self._add_analytics()
        for index in range(estate.workers):
            name = f"worker-{estate.generation}" if index == 0 and estate.generation else None
            # With a capacity provider, a new cluster is PROVISIONING at first.
            EcsCluster(self, f"Worker{index}", cluster_name=name, capacity_providers=None if index else ["FARGATE"])
        if estate.reports:
            self._add_reports(Construct(self, "Reports"))
        if estate.adoption:
            add_adopters(Construct(self, "Guest"), estate.adoption)
        if estate.forceful_environment:
            BatchUnmanagedEnvironment(self, "Forceful", restore_service_role=True, delete_job_queues=True)
        if estate.failing_sibling:
            self._add_failing_sibling()
        if estate.strict_but_for is not None:
            StrictProfile(**{f"allow_{switch}": True for switch in estate.strict_but_for}).apply_to(app)

    def add_cluster(self, id: str, **props: Any) -> EcsCluster:
        estate = self._estate
        return super().add_cluster(
            **self._named(id),
            tags={"team": estate.team} if estate.team else None,
            adopt=estate.adopt.cluster if estate.adopt else None,
            removal_policy=RemovalPolicy.RETAIN if estate.retain_cluster else None,
        )

    def add_web_service(self, id: str, **props: Any) -> FargateWebService:
        return super().add_web_service(**self._named(id))

    def _named(self, id: str) -> dict[str, Any]:
        if not self._estate.renamed:
            return {"id": id}
        return {"id": f"New{id}", "moved_from": None if id == self._estate.without_moved_from else id}

    def _add_analytics(self) -> None:
        estate = self._estate
        jobs = BatchFargateEnvironment(
            self,
            **self._named("Jobs"),
            vpc=self.vpc,
            max_vcpus=estate.max_vcpus,
            spot=estate.generation % 2 == 1,
            adopt=estate.adopt.environment if estate.adopt else None,
        )
        batch.JobQueue(self, "Queue").add_compute_environment(jobs, 1)
        EmrCluster(
            self,
            **self._named("Spark"),
            vpc=self.vpc,
            cluster_name=EMR_NAME,
            release_label=estate.release_label,
            applications=list(APPLICATIONS),
            core_instance_count=estate.core_nodes,
            termination_protected=estate.protected,
            adopt=estate.adopt.spark if estate.adopt else None,
        )

    def _add_reports(self, block: Construct) -> None:
        EcsCluster(block, "Cluster")
        batch.JobQueue(block, "Queue").add_compute_environment(BatchFargateEnvironment(block, "Jobs", vpc=self.vpc), 1)
        EmrCluster(block, "Spark", vpc=self.vpc, release_label="emr-7.5.0")

    def _add_failing_sibling(self) -> None:
        everything_else = self.node.children
        sibling = CfnResource(self, "Sibling", type=FAILING_RESOURCE["Type"], properties=FAILING_RESOURCE["Properties"])
        sibling.node.add_dependency(*everything_else)
