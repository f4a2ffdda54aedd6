"""Consent, being forgotten, and a cluster that grants only what the plan names."""

import base64
import json
import ssl
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import pytest
import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from kafka import KafkaAdminClient
from kafka import admin as acl

from dateline.errors import DatelineError
from dateline.kafka.cluster import connect
from dateline.kafka.connection import client_options
from deploy.broker import Broker
from deploy.demo.newsroom import write_records
from deploy.local import wait_for
from deploy.processes import free_port
from model.settings import load_settings
from tests.support.forking import Deployment
from tests.support.records import click_json


def archived_readers(site):
    site.run("offline", "retrain", exits=(1,))  # It archives, then finds too little to train on.
    return set(pl.read_parquet(site.settings["home"] / "archive" / "clicks")["user_id"])


def test_without_consent_nothing_is_kept(site):
    site.worker()
    clicks = [click_json("private", f"a{n}", n, consent=False) for n in range(8)]
    site.send(clicks, key=None)
    assert {answer["session_length"] for answer in site.answers(clicks)} == {1}
    site.ask(click_json("public", "a"))
    assert archived_readers(site) == set(site.stored_readers()) == {"public"}
    assert site.shared_counts() == {"a": 1}
    assert site.read(site.topics.forwarded) == []


def test_a_forgotten_reader_leaves_the_table_and_the_archive_and_stays_out(site, tmp_path):
    clicks = [click_json(user, f"a{n}", n) for user in ("-17", "asleep", "other") for n in range(2)]
    worker = site.worker()
    site.ask(*clicks)
    assert archived_readers(site) == {"-17", "asleep", "other"}

    site.run("streams", "forget", "-17")
    wait_for(lambda: "-17" not in site.stored_readers(), "the tombstone", patience=5)
    worker.process.terminate()
    worker.process.wait()
    site.run("streams", "forget", "asleep")  # While no worker runs.
    site.worker()
    assert site.ask(click_json("-17", "a2", 2))["session_length"] == 1  # An old click, come late.
    assert archived_readers(site) == set(site.stored_readers()) == {"other"}

    report = site.run("offline", "import", write_records(tmp_path / "again.jsonl", clicks)).stdout
    assert "4 of forgotten readers" in report
    assert archived_readers(site) == {"other"}
    site.ask(click_json("-17", "a3", timestamp=None))
    wait_for(lambda: "-17" in site.stored_readers(), "a fresh start")
    assert site.stored_readers()["-17"].articles == ["a3"]


PASSWORD = "correct-horse"
MECHANISMS = {"worker": "SCRAM-SHA-512", "retrain": "SCRAM-SHA-256", "tools": "PLAIN"}


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A broker with a TLS listener, a SASL one over TLS, and a plain one for its administrator."""
    folder, ports = tmp_path_factory.mktemp("secured"), [free_port() for _ in range(3)]
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name, certificate in (
        ("broker", authority.issue_cert("127.0.0.1")),
        ("client", authority.issue_cert("client.test", common_name="client")),
    ):
        key = load_pem_private_key(certificate.private_key_pem.bytes(), None)
        pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (folder / f"{name}.pem").write_bytes(pkcs8 + certificate.cert_chain_pems[0].bytes())
    security = "org.apache.kafka.common.security"
    scram = f"{security}.scram.ScramLoginModule required;"
    plain = f"{security}.plain.PlainLoginModule required"
    users = f'user_tools="{PASSWORD}" user_worker="{PASSWORD}"'
    properties = {
        "listeners": "PLAINTEXT://127.0.0.1:{},SASL_SSL://127.0.0.1:{},SSL://127.0.0.1:{}".format(
            *ports
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^.*$/worker/",
        "sasl.enabled.mechanisms": ",".join([*MECHANISMS.values(), "OAUTHBEARER"]),
        # Kafka's own validator for tests, which takes tokens that are not signed.
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
            f"{security}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";'
        ),
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{plain} {users};",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "auto.create.topics.enable": "false",
    }
    with Broker(folder, ports[0], properties) as broker, Deployment(folder) as dateline:
        plan = json.loads(dateline.run("streams", "topics", "plan", "--json").stdout)
        with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as admin:
            apply_plan(admin, plan)
        yield folder, ports


def apply_plan(admin, plan):
    admin.create_topics(
        {
            topic["name"]: {
                "num_partitions": topic["partitions"],
                "configs": {k: str(v) for k, v in topic["config"].items()},
            }
            for topic in plan["topics"]
        }
    )
    operations = {"Read": "READ", "Write": "WRITE", "DescribeConfigs": "DESCRIBE_CONFIGS"}
    grants = [
        acl.ACL(
            f"User:{grant['role']}",
            "*",
            acl.ACLOperation[operations[operation]],
            acl.ACLPermissionType.ALLOW,
            acl.ResourcePattern(acl.ResourceType[grant["resource"].upper()], grant["name"]),
        )
        for grant in plan["acls"]
        for operation in grant["operations"]
    ]
    assert not admin.create_acls(grants)["failed"]
    admin.alter_user_scram_credentials(
        [
            acl.UserScramCredentialUpsertion(
                role, acl.ScramMechanism[name.replace("-", "_")], PASSWORD
            )
            for role, name in MECHANISMS.items()
            if name != "PLAIN"
        ]
    )


def role(name, **changes):
    return {
        "sasl_mechanism": MECHANISMS[name],
        "sasl_username": name,
        "sasl_password": PASSWORD,
    } | changes


def token(subject):
    parts = {"alg": "none"}, {"sub": subject, "iat": time.time() - 9, "exp": time.time() + 900}
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)
    return "".join(f"{part.rstrip('=')}." for part in encoded)


@pytest.fixture
def oauth():
    """The settings for an identity provider that knows the client `worker`."""

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            known = base64.b64encode(f"worker:{PASSWORD}".encode()).decode()
            form = self.rfile.read(int(self.headers["Content-Length"]))
            asked = self.headers["Authorization"], form
            is_known = asked == (f"Basic {known}", b"grant_type=client_credentials")
            self.send_response(200 if is_known else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": token("worker")}).encode() * is_known)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/token"
        yield role("worker", sasl_mechanism="OAUTHBEARER", sasl_token_url=url)
        server.shutdown()


def test_a_token_comes_from_a_file_and_a_refused_client_is_told(secured, oauth, tmp_path):
    folder, (_, sasl, _) = secured
    cluster = {"brokers": f"127.0.0.1:{sasl}", "tls_ca_file": folder / "ca.pem"}
    (file := tmp_path / "token").write_text(token("worker") + "\n")
    with connect(
        load_settings(**cluster, sasl_mechanism="OAUTHBEARER", sasl_token_file=file)
    ) as kafka:
        assert kafka.check() == []
    wrong = load_settings(**cluster, **oauth | {"sasl_username": "stranger"})
    with pytest.raises(DatelineError, match="401"), connect(wrong):
        pass


def test_a_worker_that_may_not_mend_the_control_topic_refuses_with_the_remedy(secured, tmp_path):
    folder, (plain, sasl, _) = secured
    cluster = {"brokers": f"127.0.0.1:{sasl}", "tls_ca_file": folder / "ca.pem"}
    with (
        Deployment(tmp_path, **cluster, **role("worker")) as dateline,
        closing(KafkaAdminClient(bootstrap_servers=f"127.0.0.1:{plain}")) as admin,
    ):
        try:
            admin.alter_configs([acl.ConfigResource("TOPIC", "control", {"retention.ms": "9999"})])
            worker = dateline.worker()
            assert worker.process.wait(60) == 1
        finally:
            admin.alter_configs([acl.ConfigResource("TOPIC", "control", {"retention.ms": "-1"})])
    assert "Set retention.ms=-1" in worker.log_file.read_text()


def test_a_private_authority_is_not_held_to_python_313s_strict_rules(secured, monkeypatch):
    create = ssl.create_default_context

    def strict(**options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    for options, is_strict in (
        ({"tls": True}, True),
        ({"tls_ca_file": secured[0] / "ca.pem"}, False),
    ):
        context = client_options(load_settings(**options))["ssl_context"]
        assert (ssl.VERIFY_X509_STRICT in context.verify_flags) == is_strict
        assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)


def test_everything_runs_with_tls_sasl_and_only_the_planned_rights(secured, oauth, tmp_path):
    folder, (_, sasl, tls) = secured
    with Deployment(
        tmp_path, brokers=f"127.0.0.1:{sasl}", tls_ca_file=folder / "ca.pem"
    ) as dateline:
        results = [dateline.run("streams", "topics", "check", **role("worker"))]
        identities = (
            role("worker"),
            role("worker", sasl_mechanism="PLAIN"),
            oauth,
            {"brokers": f"127.0.0.1:{tls}", "tls_cert_file": folder / "client.pem"},
        )
        for number, identity in enumerate(identities):
            log = write_records(tmp_path / "log.jsonl", [click_json("u", f"a{number}", number)])
            results.append(dateline.run("streams", "produce", log, **role("tools")))
            worker = dateline.worker(f"worker{number}", **identity)
            worker.wait_until_answered(1)
            worker.process.terminate()
            assert worker.process.wait(30) == 0
        results.append(dateline.run("streams", "tail", "--count=4", **role("tools")))
        assert json.loads(results[-1].stdout.splitlines()[-1])["session_length"] == 4
        results.append(dateline.run("streams", "forget", "somebody", **role("tools")))
        results.append(dateline.run("offline", "retrain", exits=(1,), **role("retrain")))
        assert "4 new clicks" in results[-1].stderr
    logs = [path.read_text() for path in tmp_path.glob("*.log")]
    assert not any(PASSWORD in text for text in logs + [r.stdout + r.stderr for r in results])


@pytest.mark.parametrize(
    ("identity", "cause"),
    [
        (role("worker", sasl_password="wrong-horse"), "wrong password"),
        (role("tools"), "streams topics plan"),
        (role("worker", tls_ca_file=""), "certificate"),
    ],
    ids=["password", "rights", "certificate"],
)
def test_a_worker_that_is_refused_says_why(secured, tmp_path, identity, cause):
    folder, (_, sasl, _) = secured
    with Deployment(
        tmp_path, brokers=f"127.0.0.1:{sasl}", tls_ca_file=folder / "ca.pem"
    ) as dateline:
        worker = dateline.worker(**identity)
        wait_for(lambda: cause in worker.log_file.read_text(), "the cause", patience=40)
    assert "horse" not in worker.log_file.read_text()
    assert "Traceback" not in worker.log_file.read_text()
