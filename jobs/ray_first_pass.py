"""Job 2 of 4, for `ray job submit`: post states, provisional acts and next acts. Takes the first job's arguments."""

import sys

from darlib.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["tag", "--engine=cluster", "--phase=first_pass", *sys.argv[1:]]))
