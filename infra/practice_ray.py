"""The practice cluster's Ray head and second node, in the foreground. Takes the head's port and the dashboard's.

`ray start` adds a node to a cluster only if it may listen beyond loopback.
"""

import signal
import sys

from ray.cluster_utils import Cluster

from darlib.engines.local import cores

if __name__ == "__main__":
    port, dashboard = map(int, sys.argv[1:])
    node = {"num_cpus": max(cores() // 2, 1), "dashboard_agent_listen_port": 0}
    cluster = Cluster()
    cluster.add_node(gcs_server_port=port, include_dashboard=True, dashboard_port=dashboard, **node)
    cluster.add_node(**node)
    print("Both nodes are up", flush=True)
    signal.pause()
