"""A worker node, made as `ray.cluster_utils` makes one. `ray start` cannot join one on loopback."""

import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

parameters = RayParams(
    gcs_address=sys.argv[1],
    num_cpus=1,
    num_gpus=0,
    object_store_memory=300_000_000,
    min_worker_port=0,
    max_worker_port=0,
    dashboard_agent_listen_port=0,
)
node = Node(parameters, head=False)
print("Ray runtime started")
signal.pause()
