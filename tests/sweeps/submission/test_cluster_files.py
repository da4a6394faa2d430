"""Only Ray's schema and defaults are used, so nothing is sent to AWS."""

import pytest
import yaml
from jsonschema import ValidationError
from ray.autoscaler._private.util import prepare_config, validate_config

from sweeps.config.loading import READY_FOLDER


def prepared(name):
    return prepare_config(yaml.safe_load((READY_FOLDER / f"clusters/{name}.yaml").read_bytes()))


@pytest.mark.parametrize("name", ["aws", "ssh"])
def test_the_file_fits_rays_schema(name):
    validate_config(config := prepared(name))
    with pytest.raises(ValidationError, match="max_wokers"):
        validate_config(config | {"max_wokers": 1})


def test_aws_scales_from_no_workers_on_spot_machines():
    config = prepared("aws")
    kinds = config["available_node_types"]
    assert kinds.pop(config["head_node_type"])["resources"] == {"CPU": 0}
    assert kinds
    for kind in kinds.values():
        assert kind["min_workers"] == 0 < kind["max_workers"]
        assert kind["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
    assert "ray-wheels" not in str(config)  # Ray's default setup installs its nightly build
