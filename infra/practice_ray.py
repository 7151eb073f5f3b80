"""The practice cluster's Ray head and second node, in the foreground. Takes the head's port and the dashboard's.

`ray start` adds a node to a cluster only if it may listen beyond loopback.
"""

import os
import signal
import sys

from ray.cluster_utils import Cluster

from darlib.engines.cores import cores

if __name__ == "__main__":
    port, dashboard = map(int, sys.argv[1:])
    node = {"num_cpus": max(cores() // 2, 1), "dashboard_agent_listen_port": 0}
    cluster = Cluster()
    cluster.add_node(gcs_server_port=port, include_dashboard=True, dashboard_port=dashboard, **node)
    # In the head's folder, this node would unpack a job's files over those that the head is running.
    cluster.add_node(temp_dir=f"{os.environ['RAY_TMPDIR']}/two", include_log_monitor=True, **node)
    print("Both nodes are up", flush=True)
    signal.pause()
