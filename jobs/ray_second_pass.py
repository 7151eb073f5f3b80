"""Job 4 of 4, for `ray job submit`: tags with history, and publishes. Takes the first job's arguments."""

import sys

from darlib.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["tag", "--engine=cluster", "--phase=second_pass", *sys.argv[1:]]))
