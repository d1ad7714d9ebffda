"""What a new Lambda sandbox spends on imports and clients before a request is through."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial

from bench.declarations import KINDS, template
from bench.emulation import emulated, succeeded
from bench.processes import Cost, interleaved, run
from bench.report import Row
from cdk_settle.provider.asset import asset_folder

ROUNDS = 15

# Processor time, since that is what Lambda rations, and the files are cached here anyway.
_TIMED = """
import sys, time
began = time.process_time()
{}
seconds = time.process_time() - began
print(seconds, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
# Compiles boto3 and the standard library. These handlers are the installed ones, not the asset's copies.
_WARM_UP = """
from cdk_settle_handlers.cloudformation import entry
from cdk_settle_handlers.kinds import KINDS
[kind.manager for kind in KINDS.values()]
entry.handle.aws.client("ec2")
"""
_BASELINE = """
import boto3
boto3.client(sys.argv[1])
"""
_HANDLER = """
folder, type_name, *services = sys.argv[1:]
sys.path.insert(0, folder)
from cdk_settle_handlers.cloudformation import entry
from cdk_settle_handlers.kinds import KINDS
assert entry.__file__.startswith(folder)
KINDS[type_name].manager
for service in services:
    entry.handle.aws.client(service)
"""


def measure() -> Iterator[Row]:
    run([sys.executable, "-c", _WARM_UP])
    peaks = []
    for kind in KINDS:
        type_name, services = _clients_of(kind)
        ours, baseline = interleaved(
            ROUNDS,
            partial(_start, _HANDLER, [str(asset_folder()), type_name, *services]),
            partial(_start, _BASELINE, [kind.lower()]),
        )
        what, against = f"Cold start, {kind} ({len(services)} clients)", "boto3 and one client"
        yield Row(what, ours.seconds * 1000, "ms", baseline.seconds * 1000, against, max_ratio=1.5)
        peaks.append(ours.megabytes)
    yield Row("Cold start, highest peak memory", max(peaks), "MB", max_value=256)


def _clients_of(kind: str) -> tuple[str, list[str]]:
    """The kind's type, and the services that the handler calls in its create or its delete."""
    with emulated() as world:
        stack = world.stack("App")
        created = succeeded(stack.deploy(template({kind: 1})))
        calls = [*created.calls, *succeeded(stack.destroy()).calls]
    return created.requests[-1].event["ResourceType"], list(dict.fromkeys(call.service for call in calls))


def _start(code: str, arguments: Sequence[str]) -> Cost:
    # With -B the asset gets no bytecode cache, as on Lambda's read-only disk. boto3 has one.
    seconds, kibibytes = run([sys.executable, "-B", "-c", _TIMED.format(code), *arguments])[1].split()
    return Cost(float(seconds), int(kibibytes) / 1024)
