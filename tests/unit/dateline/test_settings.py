from pathlib import Path

import pytest

from dateline.errors import UsageError
from dateline.kafka.connection import client_options
from model.settings import load_settings


def test_variables_override_the_file(monkeypatch):
    Path("dateline.toml").write_text('items = 5\napp_id = "file"\n[network]\npreset = "paper"\n')
    monkeypatch.setenv("DATELINE_APP_ID", "variable")
    monkeypatch.setenv("DATELINE_NETWORK__LAYERS", "2")
    settings = load_settings()
    assert (settings.items, settings.app_id) == (5, "variable")
    assert (settings.network.width, settings.network.layers) == (768, 2)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("itmes = 5", "itmes"),
        ("items = 0", "items"),
        ("[training]\nepoch = 2", "training.epoch: there is no such setting. Is it epochs"),
        ('[clicks]\ntimezone = "Oslo"', "clicks.timezone"),
        ('[clicks]\ntime_format = "dd-mm-yyyy"', "clicks.time_format"),
        ("[network]\nheads = 5", "heads"),
        ("items = ", "dateline.toml"),
        ('sasl_password = "hunter2"', "sasl_username"),
        ('sasl_pasword = "hunter2"', "sasl_pasword"),
        ('recommendations_topic = "clicks"', "topics"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_shown(text, named):
    Path("dateline.toml").write_text(text)
    with pytest.raises(UsageError, match=named) as error:
        load_settings()
    assert "hunter2" not in str(error.value)


def test_a_misspelt_variable_is_named_and_those_of_kubernetes_are_not(monkeypatch):
    monkeypatch.setenv("DATELINE_WORKER_SERVICE_HOST", "10.0.0.1")
    monkeypatch.setenv("DATELINE_WORKER_PORT", "tcp://10.0.0.1:8066")
    assert load_settings().brokers is None
    monkeypatch.setenv("DATELINE_BROKER", "kafka:9092")
    with pytest.raises(UsageError, match=r"DATELINE_BROKER: .* Is it brokers"):
        load_settings()


def test_a_password_implies_tls_unless_that_is_turned_off():
    sasl = {"sasl_mechanism": "PLAIN", "sasl_username": "u", "sasl_password": "hunter2"}
    assert client_options(load_settings(**sasl))["security_protocol"] == "SASL_SSL"
    assert client_options(load_settings(**sasl, tls=False))["security_protocol"] == "SASL_PLAINTEXT"
    assert "hunter2" not in repr(load_settings(**sasl))
