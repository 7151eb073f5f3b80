"""All four tagging jobs in one, for `ray job submit`. Takes `dar tag`'s arguments."""

import sys

from darlib.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["tag", "--engine=cluster", *sys.argv[1:]]))
