"""Snapshots in a real S3 server. Every client here has a loopback endpoint and dummy keys."""

import json
import os
import random
import shutil
import signal
import ssl
import traceback
from contextlib import contextmanager

import pytest
import trustme
from pydantic import SecretStr

from levbag.errors import BadUsage, TryLater
from levbag.snapshots.bucket import BucketBlobStore
from tests.support.ports import free_port
from tests.support.programs import ProgramUnavailable, program
from tests.support.s3 import ACCESS_KEY, BUCKET, SECRET_KEY, S3Server, relay
from tests.support.topics import unique_name


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    try:
        program("weed")
    except ProgramUnavailable as error:
        pytest.skip(f"no S3 server: {error}")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("AWS_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        with S3Server(tmp_path_factory.mktemp("s3")) as server:
            yield server


def blob_store(s3, bucket=BUCKET, **changes):
    options = {key: SecretStr(value) for key, value in (s3.options | changes).items()}
    return BucketBlobStore(f"s3://{bucket}/{unique_name()}", options)


@contextmanager
def frozen(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_blobs_of_one_part_or_many_come_back_whole(s3):
    blobs, large = blob_store(s3), random.Random(1).randbytes(12 << 20)
    assert (blobs.sizes(), blobs.read("large"), list(blobs.stream("large"))) == ({}, None, [])
    blobs.write("large", [b"head", memoryview(large), b"tail"])
    blobs.write("small", [b"abc"])
    assert blobs.sizes() == {"large": len(large) + 8, "small": 3}
    assert bytes(blobs.read("large")) == b"head" + large + b"tail"
    assert b"".join(blobs.stream("large")) == b"head" + large + b"tail"
    blobs.delete("large")
    blobs.delete("large")
    assert blobs.sizes() == {"small": 3}


def test_an_upload_that_breaks_off_leaves_no_blob(s3):
    def chunks():
        yield bytes(11 << 20)
        raise OSError("broken off")

    blobs = blob_store(s3)
    with pytest.raises(TryLater, match="broken off"):
        blobs.write("half", chunks())
    assert blobs.sizes() == {}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"secret_access_key": "hush-1"}, "SignatureDoesNotMatch.*Check the credentials"),
        ({"access_key_id": "hush-2"}, "InvalidAccessKeyId.*Check the credentials"),
        ({"endpoint": f"http://me:hush-3@127.0.0.1:{free_port()}"}, "that the store is up"),
        ({"bucket": "absent"}, "NoSuchBucket.*the bucket exists"),
        ({"secret_acess_key": "hush-4"}, "secret_acess_key.*snapshots.options"),
        ({"allow_http": "false"}, "https:// endpoint, or remove allow_http"),
        ({"connect_timeout": "5"}, "Duration.*snapshots.options"),
        ({"proxy_url": "http://me:hush-5@:"}, "proxy_url.*snapshots.options"),
        ({"endpoint": "127.0.0.1:1"}, "endpoint should be a URL"),
        ({"endpoint": "http://me:hush-6@127.0.0.1:99999"}, "endpoint should be a URL"),
        ({"root_certificate": "/absent.pem"}, "root_certificate names: No such file"),
        ({"root_certificate": __file__}, "holds no certificate"),
    ],
)
def test_an_error_is_one_line_with_the_cause_and_no_secret(s3, changes, message):
    with pytest.raises((TryLater, BadUsage), match=message) as caught:
        blob_store(s3, **changes).sizes()
    assert "\n" not in str(caught.value)
    shown = "".join(traceback.format_exception(caught.value))
    assert not [secret for secret in ("hush", ACCESS_KEY, SECRET_KEY) if secret in shown]


def assert_works(blobs):
    blobs.write("small", [b"abc"])
    assert bytes(blobs.read("small")) == b"abc"


@pytest.mark.parametrize(
    "changes",
    [
        {"allow_http": "true", "connect_timeout": "1s", "timeout": "1m"},
        {"AWS_ALLOW_HTTP": "true", "aws_connect_timeout": "1s"},
        {"user_agent": "levbag", "http1_only": "true", "pool_max_idle_per_host": "1"},
        {"proxy_url": f"http://127.0.0.1:{free_port()}", "proxy_excludes": "127.0.0.1"},
        {"access_key_id": f"{ACCESS_KEY}\n"},  # as from a Secret that was made with echo
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_options_of_the_http_client_work(s3, changes):
    assert_works(blob_store(s3, **changes))


def test_requests_go_through_the_proxy(s3):
    with relay(s3.port) as proxy:
        closed = f"http://127.0.0.1:{free_port()}"
        assert_works(blob_store(s3, endpoint=closed, proxy_url=f"http://127.0.0.1:{proxy}"))


def test_a_private_ca_is_trusted_only_when_it_is_given(s3, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(file := tmp_path / "ca.pem")
    with relay(s3.port, tls) as port:
        endpoint = f"https://127.0.0.1:{port}"
        for given in (str(file), file.read_text()):
            assert_works(blob_store(s3, endpoint=endpoint, root_certificate=given))
        with pytest.raises(TryLater, match="not trusted: set root_certificate"):
            blob_store(s3, endpoint=endpoint).sizes()


def test_the_service_recovers_from_the_bucket_when_its_disk_is_wiped(s3, deployment):
    options = {"endpoint": s3.options["endpoint"]}
    service = deployment.replica(snapshots={"url": f"s3://{BUCKET}/models/", "options": options})
    service.env = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
    deployment.send_examples(range(300))
    service.start().wait_leading().wait_until(lambda: service.status()["learned"] == 300)
    assert service.stop() == 0
    shutil.rmtree(service.config["state_dir"])

    service.config["snapshots"]["options"], service.env = s3.options, {}
    service.start().wait_leading()
    assert "Restoring a snapshot" in service.log()
    shown = service.get("/status") + service.get("/metrics")
    assert service.stop() == 0

    def output(*arguments):
        return json.loads(deployment.command(service, "snapshot", *arguments, "--json").stdout)

    after, before = (output("inspect", row["id"]) for row in output("list"))
    assert (after["learned"], after["digest"]) == (300, before["digest"])
    stored = s3.client("models").get(f"{deployment.name}/{after['id']}.levbag").bytes()
    shown += service.log_file.read_text() + json.dumps(after) + bytes(stored).decode("latin-1")
    assert ACCESS_KEY not in shown
    assert SECRET_KEY not in shown


def test_serving_and_stopping_go_on_while_the_store_hangs(s3, deployment):
    options = s3.options | {"read_timeout": "1s"}
    snapshots = {"url": f"s3://{BUCKET}", "options": options, "every": "200ms"}
    service = deployment.replica(snapshots=snapshots).start().wait_leading()
    with frozen(s3):
        deployment.send_examples(range(100))
        service.wait_until(lambda: service.metric("levbag_snapshot_failures_total"))
        deployment.send_examples(range(100, 200))
        assert len(deployment.predictions(200)) == 200
        assert "Cannot write to the snapshot store" in service.log()
        stored = service.log().count("Stored a snapshot")
    service.wait_until(lambda: service.log().count("Stored a snapshot") > stored)
    with frozen(s3):
        deployment.send_examples([200])
        deployment.predictions(201)
        assert service.stop() == 0
    assert service.start().wait_leading().status()["learned"] == 201
