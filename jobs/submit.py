"""Sends one of these jobs to the Ray cluster at RAY_ADDRESS, streams its log, and exits with its status."""

import sys

from darlib.engines.ray.submit import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
