"""The stages of a run, and the order that they run in. Nothing here imports Spark or Ray."""
