"""python -m benchmarks NAME [DATA]"""

import argparse
import os
from importlib import import_module
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.data import Data

SPEED = ("versus", "throughput", "scaling", "latency", "gateway", "console")
ACCURACY = ("accuracy", "quiet", "papers", "ablations", "rules", "workers", "seeding")
ON_CLICKS = (
    *SPEED,
    *ACCURACY,
    "commands",
    "imports",
    "impressions",
    "site",
    "nightly",
    "recovery",
    "soak",
)
WITH_A_HOME = ("mind", "shop")
ON_A_FILE = ("linking", "knowledge")

parser = argparse.ArgumentParser("python -m benchmarks")
parser.add_argument("name", choices=("speed", *ON_CLICKS, *ON_A_FILE, *WITH_A_HOME))
parser.add_argument(
    "data",
    type=Path,
    nargs="?",
    help="Globo's folder (default: simulated clicks); for mind, MIND's folder; for linking, its "
    "news file; for knowledge, CoDEx's folder; for shop, its clicks",
)
parser.add_argument("--homes", type=Path, help="keeps the archives and models between runs")
parser.add_argument("--commits", nargs="*", default=(), help="for versus, beside the working tree")
options = parser.parse_args()
# With a deployment's brokers, say, a benchmark's retrain would archive that deployment's clicks.
for variable in [name for name in os.environ if name.startswith("DATELINE_")]:
    del os.environ[variable]
homes = (options.homes or user_cache_path("dateline") / "benchmarks").absolute()

for name in SPEED if options.name == "speed" else [options.name]:
    benchmark = import_module(f"benchmarks.{name}")
    print(benchmark.__doc__, flush=True)
    if name in ON_CLICKS:
        print(f"Data: {(data := Data(homes, options.data)).label}", flush=True)
        benchmark.run(data, *[options.commits] * (name == "versus"))
    elif not options.data:
        parser.error(f"{name} needs data")
    else:
        benchmark.run(options.data, *[homes / name] * (name in WITH_A_HOME))
