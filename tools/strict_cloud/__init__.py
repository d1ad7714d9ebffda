"""A cloud for tests in which ECS, Batch and EMR are as slow, as stale and as strict as AWS's.

It follows botocore's models and AWS's documentation, and knows nothing of the code that it tests. The three services
keep their records here, since moto's backends drop fields and hold no earlier versions. The rest is plain moto.

In process
----------
    with StrictCloud(seed=0, region="us-east-1", account="000000000000", timings=Timings()) as cloud:
        ecs = cloud.session("handler").client("ecs", config=None)

Clouds are fresh, empty and independent; several can be open at once. Nothing is patched and no socket is opened.

cloud.clock      `now()`, `advance(seconds)`, `sleep(seconds)`. Time passes only then, and in an SDK retry's back-off.
cloud.timings    See `Timings`: the defaults, `instant()` and `brief()`. It can be assigned in the middle of a test.
cloud.session(p) Has `client(name, config=...)` and `region_name`. The clients are botocore's own, with its parameter
                 validation, exceptions and paginators, and they retry as their config says. They emit no botocore
                 events: use the hooks. Their waiters would really sleep.
cloud.ecs, .batch, .emr, .ec2, .iam, .client(name)
                 The test's own clients, principal "admin": not hooked, throttled or stale. What they write is visible
                 to everyone at once, though transitions and IAM lag take their time.
cloud.calls      A `Call` for each attempt, the admin's too: principal, service, operation, params, time, error,
                 is_write, response, reply_lost.
cloud.before_call, cloud.after_call
                 Lists of `hook(call)`, run for each attempt; the second also after a refusal. A hook may raise:
                 `AwsError` becomes that ClientError, a botocore connection error is a lost request or reply, and
                 anything else passes straight through.
cloud.register_service(name, obj)
                 `obj.start_execution(**params)` returns a dict or raises `AwsError`. Operations for which it has no
                 method are served as before.
cloud.faults     See `Faults`.
cloud.live()     A `LiveResource` (service, id, arn, name, status, tags, made_by_batch) for each ECS cluster, compute
                 environment and EMR cluster that is not a tombstone.
cloud.history(x) `[(time, state), ...]` of the resource with that name, id or ARN; `cloud.ready_at(x, since=0)` is when
                 it became usable.

Subnets, security groups, launch templates, roles and instance profiles must exist before Batch or EMR accept them.
A subnet is private unless it routes to an internet gateway or belongs to the default VPC.

As a server
-----------
    python -m strict_cloud.server --port N --neighbours URL

It serves the three services on 127.0.0.1 in real time with `Timings.brief()`, and finds EC2 and IAM at URL.

GET  /_control/health
POST /_control/advance?seconds=N
GET  /_control/calls?since=INDEX    [{service, operation, params, is_write, error, time, access_key_id, user_agent}]
GET  /_control/group-in-use?id=ID   {in_use, by}: whether EC2 would refuse to delete the security group
GET  /_control/history?resource=X   as `cloud.history(x)`
GET  /_control/live                 as `cloud.live()`
POST /_control/cloudformation-tags?arn=ARN
                                    puts the body's aws:cloudformation:* tags on an ECS cluster or compute environment
POST /_control/fault?name=METHOD    calls that method of `Faults`; the body is its keyword arguments in JSON

Not modelled
------------
IAM policies are not evaluated. Services count tasks but start none. An idle EMR cluster does not time out. EMR
makes no security groups of its own and does not inspect the rules of those it is given. An operation that is missing is
refused with the code `NotEmulated`. Where AWS does not document a refusal, its code and wording are approximations.
"""

from strict_cloud.cloud import StrictCloud
from strict_cloud.errors import AwsError
from strict_cloud.faults import Faults
from strict_cloud.gateway import Call
from strict_cloud.inventory import LiveResource
from strict_cloud.timings import Timings

__all__ = ["AwsError", "Call", "Faults", "LiveResource", "StrictCloud", "Timings"]
