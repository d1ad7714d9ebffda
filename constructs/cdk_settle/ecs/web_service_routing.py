"""The load balancer, listeners and target groups of a FargateWebService."""

from __future__ import annotations

from typing import TYPE_CHECKING

from aws_cdk import Duration
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_elasticloadbalancingv2 as elbv2
from constructs import Construct

from ..resource.network import SecurityGroupWithStableIds
from ..resource.stable_ids import StableLogicalIds

if TYPE_CHECKING:
    from aws_cdk import aws_certificatemanager as acm

HTTP_PORT, HTTPS_PORT = 80, 443
_LISTENER_RULE_PRIORITY = 1000


class WebServiceLoadBalancing:
    """Creates the load balancer, listeners and target groups directly in `scope`.

    Giving `test_port` enables blue/green.
    """

    def __init__(
        self,
        scope: Construct,
        stable_ids: StableLogicalIds,
        service: ecs.FargateService,
        *,
        port: int,
        public: bool,
        certificate: acm.ICertificate | None,
        health_check: elbv2.HealthCheck | None,
        test_port: int | None,
    ) -> None:
        self._scope, self._certificate = scope, certificate
        self.scheme = "https" if certificate else "http"
        vpc = service.cluster.vpc
        self.load_balancer = elbv2.ApplicationLoadBalancer(
            scope,
            "LoadBalancer",
            vpc=vpc,
            internet_facing=public,
            drop_invalid_header_fields=True,
            security_group=SecurityGroupWithStableIds(
                scope, "LoadBalancerSecurityGroup", stable_ids=stable_ids, vpc=vpc, allow_all_outbound=False
            ),
        )

        def target_group(id: str) -> elbv2.ApplicationTargetGroup:
            return elbv2.ApplicationTargetGroup(
                scope,
                id,
                vpc=vpc,
                port=port,
                protocol=elbv2.ApplicationProtocol.HTTP,
                target_type=elbv2.TargetType.IP,
                health_check=health_check,
                # A Spot interruption gives two minutes' notice, which is less than the default delay of five minutes.
                deregistration_delay=Duration.seconds(60),
            )

        self.target_group = target_group("Blue")
        self.alternate_target_group = target_group("Green") if test_port else None
        self.listener = self._add_production_listener(public)
        self.production_rule = self._add_listener_rule("ProductionRule", self.listener)
        self.test_listener = self._add_listener("Test", test_port, is_open=False) if test_port else None
        self.test_rule = self._add_listener_rule("TestRule", self.test_listener) if self.test_listener else None
        self.target_group.add_target(
            service.load_balancer_target(container_name="app", alternate_target=self._blue_green_alternate_target())
        )

    def _add_production_listener(self, is_open: bool) -> elbv2.ApplicationListener:
        # The listener "Http" always has port 80. Otherwise, adding or removing the certificate would need two listeners
        # on that port.
        if self._certificate is None:
            return self._add_listener("Http", HTTP_PORT, is_open=is_open)
        to_https = elbv2.ListenerAction.redirect(protocol="HTTPS", port=str(HTTPS_PORT), permanent=True)
        self.load_balancer.add_listener("Http", port=HTTP_PORT, open=is_open, default_action=to_https)
        return self._add_listener("Https", HTTPS_PORT, is_open=is_open)

    def _add_listener(self, id: str, port: int, *, is_open: bool) -> elbv2.ApplicationListener:
        certificate = self._certificate
        return self.load_balancer.add_listener(
            id,
            port=port,
            open=is_open,
            protocol=elbv2.ApplicationProtocol.HTTPS if certificate else elbv2.ApplicationProtocol.HTTP,
            certificates=[elbv2.ListenerCertificate.from_arn(certificate.certificate_arn)] if certificate else None,
            ssl_policy=elbv2.SslPolicy.RECOMMENDED_TLS if certificate else None,
            default_action=elbv2.ListenerAction.fixed_response(404),
        )

    def _add_listener_rule(self, id: str, listener: elbv2.ApplicationListener) -> elbv2.ApplicationListenerRule:
        # ECS shifts traffic by changing the weights of a listener rule, and cannot use a listener's default action.
        weights = [(self.target_group, 100), (self.alternate_target_group, 0)]
        targets = [elbv2.WeightedTargetGroup(target_group=group, weight=weight) for group, weight in weights if group]
        return elbv2.ApplicationListenerRule(
            self._scope,
            id,
            listener=listener,
            priority=_LISTENER_RULE_PRIORITY,
            conditions=[elbv2.ListenerCondition.path_patterns(["/*"])],
            action=elbv2.ListenerAction.weighted_forward(targets),
        )

    def _blue_green_alternate_target(self) -> ecs.AlternateTarget | None:
        if self.alternate_target_group is None or self.test_rule is None:
            return None
        return ecs.AlternateTarget(
            "Traffic",
            alternate_target_group=self.alternate_target_group,
            production_listener=ecs.ListenerRuleConfiguration.application_listener_rule(self.production_rule),
            test_listener=ecs.ListenerRuleConfiguration.application_listener_rule(self.test_rule),
        )
