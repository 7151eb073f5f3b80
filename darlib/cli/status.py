"""`dar status`."""

import argparse
from typing import TYPE_CHECKING, Any

from darlib.cli import reading

if TYPE_CHECKING:
    from darlib.analytics.connection import Output

UNHEALTHY = 3


def add_commands(commands: Any) -> None:
    parser = reading.add_command(commands, "status", _status, f"check the nightly job; exits {UNHEALTHY} on a warning")
    parser.add_argument("--runs", type=reading.count, default=7, metavar="N", help="how many to list; by default 7")
    parser.add_argument("--max-post-age", metavar="LENGTH", help="as in 36h or 7d; by default from each forum's pace")
    parser.add_argument("--max-run-age", default="36h", metavar="LENGTH", help="by default 36h")
    style = parser.add_mutually_exclusive_group()
    style.add_argument("--quiet", action="store_true", help="print only warnings, so that cron mails only those")
    style.add_argument("--json", action="store_true")


def _status(output: Output, arguments: argparse.Namespace) -> int:
    import json
    from datetime import datetime

    from darlib.analytics import health, periods

    post_age = periods.length(arguments.max_post_age) if arguments.max_post_age else None
    found = health.check(output, arguments.runs, post_age, periods.length(arguments.max_run_age))
    if arguments.json:
        print(json.dumps(found.as_json(), indent=2, default=datetime.isoformat))
    else:
        for line in health.warnings(found) if arguments.quiet else health.describe(found):
            print(line)
    return UNHEALTHY if found.problems else 0
