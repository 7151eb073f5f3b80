"""The half of the cluster engine that reads, shuffles and selects history."""
