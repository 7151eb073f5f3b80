"""Job 1 of 4, for spark-submit: reads the dumps, assembles threads and pools GloVe. Takes `dar tag`'s arguments."""

import sys

from darlib.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["tag", "--engine=cluster", "--phase=ingest", *sys.argv[1:]]))
