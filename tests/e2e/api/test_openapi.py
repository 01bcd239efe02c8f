"""The OpenAPI document, as a generator of clients needs it."""
import jsonschema
import pytest

from harness import contract

OPERATIONS = [operation for item in contract.DOCUMENT["paths"].values()
              for method, operation in item.items() if method != "parameters"]


def test_each_operation_has_a_name_a_tag_and_one_named_result():
    tags = {tag["name"] for tag in contract.DOCUMENT["tags"]}
    assert len({operation["operationId"] for operation in OPERATIONS}) == len(OPERATIONS)
    for operation in OPERATIONS:
        assert len(operation["tags"]) == 1 and operation["tags"][0] in tags
        results = {response["content"]["application/json"]["schema"].get("$ref")
                   for response in operation["responses"].values() if "application/json" in response.get("content", {})}
        assert len(results) <= 1, operation["operationId"]
        assert None not in results or operation["operationId"] == "getOpenApi", operation["operationId"]


def test_the_policy_schema_and_the_daemon_take_the_same_bodies(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon()
    for body in ({"type": "cap", "watts": "min", "gpus": [0, "0000:03:00.0"], "when": {"days": "sat", "zone": None}},
                 {"type": "cap", "watts": 250, "gpus": None, "when": None, "sensor": None},
                 {"type": "thermal", "target_celsius": 80.5, "sensor": "edge", "watts": None},
                 {"type": "budget", "watts": 520, "gpus": "all"}):
        saved = daemon.put("/policies/p", body).expect(200)
        daemon.put("/policies/p", saved).expect(200)
        for accepted in (body, saved):
            contract.validate("PolicyRequest", accepted)
    for body in ({"watts": 250}, {"type": "cap", "watts": 0}, {"type": "cap", "watts": 250, "gpus": []},
                 {"type": "cap", "watts": 250, "colour": 1}, {"type": "thermal", "target_celsius": 500}):
        daemon.put("/policies/p", body).expect(400)
        with pytest.raises(jsonschema.ValidationError):
            contract.validate("PolicyRequest", body)
