import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from local_cloud import LoopbackCloud, LoopbackCloudError
from local_cloud import __main__ as launcher
from local_cloud.environment import PROJECT
from local_cloud.supervisor import processes_of

pytestmark = pytest.mark.e2e

LAUNCHER = PROJECT / "tools" / "local-cloud"
REPORT = """
import json, os, sys, boto3
from local_cloud import LoopbackCloud
boto3.client("ecs").create_cluster(clusterName="mine")
stacks = LoopbackCloud.attach().client("cloudformation").describe_stacks()["Stacks"]
print(json.dumps({"cwd": os.getcwd(), "env": dict(os.environ), "stacks": [stack["StackName"] for stack in stacks]}))
sys.exit(7)
"""
CALLER_SETTINGS = (
    "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_PROFILE AWS_DEFAULT_PROFILE AWS_CONFIG_FILE "
    "AWS_ENDPOINT_URL_STS AWS_WEB_IDENTITY_TOKEN_FILE CDK_DEFAULT_ACCOUNT DOCKER_HOST HTTPS_PROXY http_proxy"
)


def poll(read, until):
    """Return the first value that satisfies `until`, or the last value after 10 seconds."""
    deadline = time.monotonic() + 10
    while not until(reading := read()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return reading


def test_the_command_runs_in_the_callers_folder_on_a_cloud_of_its_own(running_cloud, tmp_path):
    caller = os.environ | dict.fromkeys(CALLER_SETTINGS.split(), "of-the-caller") | {"OTHER": "passed on"}
    caller["TMPDIR"] = "."

    result = subprocess.run(
        [LAUNCHER, "python", "-c", REPORT], cwd=tmp_path, env=caller, capture_output=True, text=True
    )

    assert result.returncode == 7, result.stderr
    report = json.loads(result.stdout)
    assert (report["cwd"], report["stacks"]) == (str(tmp_path), ["CDKToolkit"])
    assert report["env"]["OTHER"] == "passed on"
    assert "of-the-caller" not in result.stdout
    assert running_cloud.client("ecs").describe_clusters(clusters=["mine"])["clusters"] == []
    folder = Path(report["env"]["LOCAL_CLOUD_FOLDER"])
    assert folder.parent == tmp_path
    assert (processes_of(folder), folder.exists()) == (set(), False)


def test_cdk_ignores_the_profile_and_proxy_in_the_callers_home(running_cloud, tmp_path):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        settings = {"profile": "production", "proxy": f"http://127.0.0.1:{refusing.getsockname()[1]}"}
        (tmp_path / ".cdk.json").write_text(json.dumps(settings))
        command = ["cdk", "bootstrap", "aws://000000000000/us-east-1", "--verbose"]
        result = running_cloud.run(command, cwd=tmp_path, env={"HOME": str(tmp_path)})

    assert "bootstrapped" in result.stdout + result.stderr
    assert "notices: false" in result.stdout + result.stderr


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_no_process_outlives_the_launcher(number, status):
    script = 'sleep 600 & echo "$LOCAL_CLOUD_FOLDER"; wait'
    command = [LAUNCHER, "--no-bootstrap", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        folder = Path(process.stdout.readline().strip())
        # Poll, because /proc shows no environment for a child process that is in the middle of `exec`.
        running = poll(lambda: processes_of(folder), until=lambda found: len(found) >= 4)
        process.send_signal(number)

    poll(lambda: processes_of(folder) or folder.exists(), until=lambda left: not left)
    assert len(running) >= 4  # These are the supervisor, the server, the command and the command's child.
    assert (process.returncode, processes_of(folder), folder.exists()) == (status, set(), False)


def test_a_deaf_command_with_an_empty_environment_is_ended_too(monkeypatch):
    def wait_and_be_stopped(command, timeout=None):
        if timeout is not None:
            raise subprocess.TimeoutExpired(command.args, timeout)
        started.append(command)
        raise launcher.Stopped(signal.SIGCONT)  # `sleep` survives this signal.

    started = []
    with monkeypatch.context() as patch:
        patch.setattr(launcher, "in_foreground", lambda: False)
        patch.setattr(subprocess.Popen, "wait", wait_and_be_stopped)
        with pytest.raises(launcher.Stopped):
            launcher.run([shutil.which("sleep"), "10"], {})

    assert started[0].wait() == -signal.SIGKILL


def test_an_interrupted_start_leaves_no_folder(monkeypatch, tmp_path):
    def interrupt(site):
        raise KeyboardInterrupt

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("local_cloud.certificate.write_certificate", interrupt)

    with pytest.raises(KeyboardInterrupt), LoopbackCloud():
        pass

    assert list(tmp_path.iterdir()) == []


def test_a_supervisor_that_dies_ends_the_start_at_once(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "executable", shutil.which("false"))

    with pytest.raises(LoopbackCloudError, match="A server of the cloud stopped"), LoopbackCloud(bootstrap=False):
        pass

    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "no command given"),
        (["--bootstrap", "true"], 2, "unknown option '--bootstrap'"),
        (["no-such-command"], 127, "command not found: 'no-such-command'"),
        ([__file__], 126, "is not an executable file"),
    ],
)
def test_bad_usage_is_named(arguments, status, message):
    result = subprocess.run([LAUNCHER, *arguments], capture_output=True, text=True)
    assert result.returncode == status
    assert message in result.stderr


def test_attaching_outside_a_cloud_says_how_to_get_one(monkeypatch):
    monkeypatch.delenv("LOCAL_CLOUD_FOLDER", raising=False)
    with pytest.raises(LoopbackCloudError, match="through tools/local-cloud"):
        LoopbackCloud.attach()
