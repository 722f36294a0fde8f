"""What the benchmarks report about the machine."""

import platform
import resource
import sys
from pathlib import Path


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


def peak_megabytes(who: int = resource.RUSAGE_SELF) -> float:
    """The most that this process, or the largest of its finished children, has held."""
    return resource.getrusage(who).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
