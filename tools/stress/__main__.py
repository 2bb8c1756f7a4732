"""The command line of the stress test."""

import argparse
import asyncio
import sys
import time

from tools import stress
from tools.stress import fuzz, limits, load, reader, scaling
from tools.stress.rig import Report, started

_SHOWN_PROBLEMS = 20
CHECKS = {
    "streams": lambda rig, options: load.streams(rig, 200),
    "mixed": lambda rig, options: load.mixed(rig, options.turns, options.seed, soak=True),
    "reader": lambda rig, options: reader.slow_reader(rig),
    "scaling": lambda rig, options: scaling.tenfold(rig),
    "limits": lambda rig, options: limits.beyond_each(rig),
    "stall": lambda rig, options: scaling.stall(rig),
    "requests": lambda rig, options: fuzz.requests(rig, options.cases, options.seed),
    "replies": lambda rig, options: fuzz.replies(rig, options.cases, options.seed),
}


def parse_options():
    parser = argparse.ArgumentParser(
        "python -m tools.stress",
        description=stress.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--checks", nargs="+", choices=list(CHECKS), default=list(CHECKS))
    add("--turns", type=int, default=10_000, help="for mixed (default: 10000)")
    add("--cases", type=int, default=10_000, help="for each fuzzer (default: 10000)")
    add("--seed", type=int, default=1, help="the same seed gives the same input (default: 1)")
    return parser.parse_args()


async def run(name, options):
    """Each check has a proxy of its own."""
    silence = {"mixed": 2, "limits": 2}.get(name, 60)
    async with started("--backend-timeout-secs", silence) as rig:
        try:
            report = await CHECKS[name](rig, options)
        except OSError as error:
            report = Report(problems=[f"The check broke off: {error!r}"])
        report.problems[:0] = rig.crashes()
    return report


def main():
    options = parse_options()
    if sys.platform != "linux":
        sys.exit("The stress test reads memory and sockets from /proc, so it needs Linux.")
    failed = False
    for name in options.checks:
        start = time.monotonic()
        report = asyncio.run(run(name, options))
        verdict = f"FAILED, problems: {len(report.problems)}" if report.problems else "ok"
        print(f"{name}: {verdict} ({time.monotonic() - start:.0f} s)")
        for line in report.lines + [f"! {p}" for p in report.problems[:_SHOWN_PROBLEMS]]:
            print(f"  {line}", flush=True)
        failed |= bool(report.problems)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
