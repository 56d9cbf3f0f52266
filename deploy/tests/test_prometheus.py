"""The alert rules and the Grafana dashboard, against a real Prometheus."""

import json
import re
import urllib.parse

import yaml
from harness import ROOT, command, eventually, free_port
from tools import DEPLOY, get, need, run, running

import shardfeed

FOLDER = DEPLOY / "prometheus"
RULES = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((DEPLOY / "grafana/shardfeed.json").read_text())


def test_every_alert_fires_when_it_should():
    need("promtool")
    run("promtool", "check", "config", FOLDER / "prometheus.yml")
    run("promtool", "test", "rules", FOLDER / "alerts_test.yml")
    tests = yaml.safe_load((FOLDER / "alerts_test.yml").read_text())["tests"]
    fired = {case["alertname"] for test in tests for case in test["alert_rule_test"] if case.get("exp_alerts")}
    assert fired == {rule["alert"] for rule in RULES}


def test_every_alert_leads_to_a_runbook_entry_that_names_it():
    for rule in RULES:
        page, anchor = rule["annotations"]["runbook"].split("#")
        entries = re.findall(r"^## ([^\n]*)\n(.*?)(?=^## |\Z)", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
        by_anchor = {title.lower().replace(" ", "-"): text for title, text in entries}
        assert f"`{rule['alert']}`" in by_anchor[anchor]


def queries():
    for rule in RULES:  # With `bool`, a comparison keeps the series of a healthy daemon.
        yield re.sub(r" (==|<|>) ", r" \1 bool ", rule["expr"])
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            yield re.sub(r"\$__(rate_interval|range)", "5m", target["expr"]).replace("$instance", ".*")
    yield re.fullmatch(r"label_values\((.*), instance\)", DASHBOARD["templating"]["list"][1]["query"])[1]


def test_every_query_returns_data_from_a_live_daemon(spec, own_home, tmp_path, monkeypatch):
    need("prometheus")
    daemon, server = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    config |= {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}}
    config["rule_files"] = [str(FOLDER / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [daemon]}]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))

    def ask(path, **parameters):
        body = get(f"http://{server}/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        return json.loads(body)["data"] if body else {}

    def values(query):
        return [float(series["value"][1]) for series in ask("query", query=query).get("result", [])]

    def alerts():
        return {alert["labels"]["alertname"] for alert in ask("alerts")["alerts"]}

    monkeypatch.setenv("SHARDFEED_HTTP", daemon)
    with running("prometheus", f"--web.listen-address={server}", "--config.file=prometheus.yml", cwd=tmp_path):
        with shardfeed.Loader(**spec, home=own_home) as loader:
            eventually(lambda: list(loader) and any(values("rate(shardfeed_cache_hits_total[5m])")), "work is scraped")
            for query in queries():
                assert any(value >= 0 for value in values(query)), query
        command("stop", "--home", own_home)
        eventually(lambda: "ShardfeedDown" in alerts(), "the daemon is missed")
        assert {rule["health"] for rule in ask("rules")["groups"][0]["rules"]} == {"ok"}
