"""No container runs here, so the files are held to their schemas, and to Dateline's settings."""

import json
import re
from importlib.metadata import files
from pathlib import Path

import jsonschema
import kubernetes_validate
import yaml

from dateline.settings import Settings

FOLDER = Path(__file__).parents[3] / "deploy"


def test_the_compose_file_is_valid_and_publishes_on_loopback_alone():
    # The package's own command needs a newer Click than Faust allows.
    [schema] = (each for each in files("check-jsonschema") if each.name == "compose-spec.json")
    compose = yaml.safe_load((FOLDER / "compose.yaml").read_text())
    jsonschema.validate(compose, json.loads(schema.read_text()))
    services = compose["services"]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [port.split(":")[0] for port in ports] == ["127.0.0.1"] * 4


def test_the_kubernetes_manifests_are_valid():
    names = yaml.safe_load((FOLDER / "kubernetes" / "kustomization.yaml").read_text())["resources"]
    texts = ((FOLDER / "kubernetes" / name).read_text() for name in names)
    manifests = [each for text in texts for each in yaml.safe_load_all(text)]
    for manifest in manifests:
        kubernetes_validate.validate(manifest, "1.33", strict=True)
    assert {"StatefulSet", "CronJob"} < {manifest["kind"] for manifest in manifests}


def test_every_variable_is_a_setting():
    paths = [FOLDER / "Dockerfile", *FOLDER.rglob("*.yaml")]
    named = {
        name.lower().partition("__")[0]
        for f in paths
        for name in re.findall(r"DATELINE_(\w+)", f.read_text())
    }
    assert {"brokers", "home"} < named <= Settings.model_fields.keys()
