"""Imported by the local engine's fork server, so that the workers share one import of torch."""

from importlib import import_module

from darlib.engines.cores import use_one_thread

use_one_thread()
for name in ("darlib.engines.local.engine", "darlib.pipeline.commands", "darlib.inference.passes"):
    import_module(name)
