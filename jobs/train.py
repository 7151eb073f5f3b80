"""Training, for `ray job submit`: Spark prepares posts and history, and Ray trains. Takes `dar train`'s arguments."""

import sys

from darlib.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", "--engine=cluster", *sys.argv[1:]]))
