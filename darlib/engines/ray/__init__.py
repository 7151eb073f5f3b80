"""The half of the cluster engine that runs and trains the network."""
