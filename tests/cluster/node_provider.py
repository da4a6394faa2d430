"""Ray's fake node provider, which starts its "machines" as processes beside the autoscaler."""

import functools
import itertools
from unittest import mock

from ray._private import parameter
from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider

from sweeps.cluster.start_ray import raylet_command_changed, with_http_port

AGENT_PORTS = (
    "dashboard_agent_listen_port",
    "metrics_agent_port",
    "metrics_export_port",
    "runtime_env_agent_port",
)
unused_ports = itertools.count(6400)


def with_fixed_ports(ray_params, **options):
    return ray_params(**options | {name: next(unused_ports) for name in AGENT_PORTS})


class Provider(FakeMultiNodeProvider):
    """Starts each node as `start_ray` would, but with ports of its own, as all share one host."""

    def _create_node_with_resources_and_labels(self, *arguments):
        fixed = functools.partial(with_fixed_ports, parameter.RayParams, include_log_monitor=False)
        with (
            self.lock,
            mock.patch.object(parameter, "RayParams", fixed),
            raylet_command_changed(with_http_port),
        ):
            super()._create_node_with_resources_and_labels(*arguments)
