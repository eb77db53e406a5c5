"""A real stream with late labels gives the same predictions through the service as offline."""

import json

import yaml

FLIGHTS = 7541
SECTIONS = {
    "input": {"id": "instanceId", "label": "ValueToPredict"},
    "late_labels": {"inline": True},
}


def test_produce_and_run_give_the_predictions_of_evaluate(deployment, data_dir, tmp_path):
    flights, file = data_dir / "airlines-late-labels.arff.gz", tmp_path / "offline.jsonl"
    service = deployment.replica(**SECTIONS)
    evaluated = deployment.command(service, "evaluate", flights, "--json", "--predictions", file)
    summary = json.loads(evaluated.stdout)
    assert (summary["events"], summary["learned"]) == (FLIGHTS, FLIGHTS)

    service.config |= yaml.safe_load(deployment.command(service, "produce", flights).stdout)
    service.start()
    offline = [json.loads(line) for line in file.read_text().splitlines()]
    served = deployment.predictions(FLIGHTS)
    assert [{key: answer[key] for key in offline[0]} for answer in served] == offline
    service.wait_until(lambda: service.metric("levbag_evaluated_total") == FLIGHTS)
    assert service.metric("levbag_correct_total") == round(summary["accuracy"] * FLIGHTS)


def test_a_service_under_the_printed_config_joins_delayed_labels(deployment):
    service = deployment.replica(late_labels={"id": "ref", "label": "verdict"})
    late = ["--labels-topic", f"{deployment.name}-labels", "--delay", "50"]
    produced = deployment.command(service, "produce", "SEA(50)", "--limit", "300", *late)
    service.config |= yaml.safe_load(produced.stdout)
    service.start()
    service.wait_until(lambda: service.metric("levbag_join_labels_total", outcome="joined") == 300)
    assert len(deployment.predictions(300)) == 300
