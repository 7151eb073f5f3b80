"""Job 3 of 4, for spark-submit: updates the history store and selects the top-K. Takes the first job's arguments."""

import sys

from darlib.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["tag", "--engine=cluster", "--phase=history", *sys.argv[1:]]))
