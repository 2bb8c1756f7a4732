"""The command line of the benchmark."""

import argparse
import json
import os
import platform
import sys
from pathlib import Path

from tools import bench
from tools.bench import report
from tools.bench.dialects import DIALECTS
from tools.bench.proxies import PROXIES
from tools.bench.workloads import WORKLOADS


def parse_options():
    parser = argparse.ArgumentParser(
        "python -m tools.bench",
        description=bench.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    lists = {"proxies": PROXIES, "dialects": DIALECTS, "workloads": ["start", *WORKLOADS]}
    for name, choices in lists.items():
        add(f"--{name}", nargs="+", choices=list(choices), default=list(choices))
    add("--seconds", type=float, default=3, help="the least time for each workload (default: 3)")
    add("--starts", type=int, default=3, help="how often to start each proxy (default: 3)")
    add("--json", action="store_true", help="print every figure as JSON, instead of the table")
    add("--url", help="measure this running proxy, shown as anyport, and start no other")
    add("--pid", type=int, help="the root of that proxy's process tree")
    add("--backend-port", type=int, default=0, help="the port that the mock backend takes")
    options = parser.parse_args()
    if options.url and not (options.pid and options.backend_port):
        parser.error("--url needs --pid and --backend-port")
    if options.pid and not Path(f"/proc/{options.pid}").exists():
        parser.error(f"there is no process {options.pid}")
    if options.starts < 1:
        parser.error("--starts must be at least 1")
    return options


def main():
    options = parse_options()
    if sys.platform != "linux":
        sys.exit("The benchmark reads CPU time and memory from /proc, so it needs Linux.")
    import uvloop

    from tools.bench.backend import backend_process
    from tools.bench.measure import measure_own, measure_running

    with backend_process(options.backend_port) as port:
        if options.url:
            work = measure_running("anyport", options.url, options.pid, options.dialects, options)
            results = {"anyport": uvloop.run(work)}
        else:
            results = {n: uvloop.run(measure_own(n, port, options)) for n in options.proxies}
    machine = {
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "load": round(os.getloadavg()[0], 1),
    }
    if options.json:
        rows = report.comparisons(results)
        print(json.dumps({"machine": machine, "results": results, "rows": rows}, indent=2))
    else:
        print(report.markdown(results))
        print("\n{cores} cores, Python {python}, load average {load}.".format_map(machine))
    return 1 if results.get("anyport", {}).get("problems") else 0


if __name__ == "__main__":
    sys.exit(main())
