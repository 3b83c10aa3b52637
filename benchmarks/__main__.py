"""Runs every benchmark, or those named: `make bench ARGS="load.ingest detection"`.

Together they take hours, and need 20 GB of disk.
"""

import os
import subprocess
import sys

BENCHMARKS = (
    "decoding",
    "load.ingest",
    "load.text",
    "load.jobs",
    "load.pages",
    "load.peers",
    "load.cluster",
    "import_memory",
    "labels_at_scale",
    "crashes",
    "detection --seed 31415",
    *(f"detection --seed 31415 --each 25 --traffic {kind}" for kind in ("harder", "irregular")),
    "detection.claims --seed 31415 --each 40",
    "detection.slices --seed 31415",
    "detection.real --seed 31415",
    "detection.live",
    "causes --seed 31415",
    *(f"agreement_intervals {part}" for part in ("coverage", "width")),
    "agreement_intervals pipelines --runs 200",
    "agreement_intervals studies --runs 200",
    "agreement_intervals alarms --runs 100",
    "delivered",
    "second_opinion",
    "second_opinion --studies",
    "themes",
    "bias",
    "panel_intervals --runs 200",
    "panel_regression --runs 10",
    *(f"fuzz {target}" for target in ("protobuf", "json", "files")),
)


def main() -> None:
    known = dict.fromkeys(line.split()[0] for line in BENCHMARKS)
    wanted = set(sys.argv[1:] or known)
    if unknown := sorted(wanted - set(known)):
        sys.exit(f"No benchmark is called {unknown[0]}. Choose from: {', '.join(known)}.")
    environment = {"OPENBLAS_NUM_THREADS": "1"} | dict(os.environ)  # As the command sets it.
    failed = []
    for line in (line for line in BENCHMARKS if line.split()[0] in wanted):
        print(f"\n== {line}", flush=True)
        if subprocess.call([sys.executable, "-m", *f"benchmarks.{line}".split()], env=environment):
            failed.append(line)
    sys.exit(f"Failed, or missed a target: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
