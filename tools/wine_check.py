"""Run bettifit with Python for Windows, under Wine, as a check from a Linux machine.

    python tools/wine_check.py PATH/TO/python.exe

It installs this checkout with the Windows wheels of its libraries. It then runs `demo`, `measure`,
a `fit` that it kills and resumes, `export`, `init` across drives, and the tests that matter most on
Windows. It needs `wine` and `uv` on the PATH.

Wine 8 also needs `x86_64-w64-mingw32-gcc`. Its own C library lacks functions that NumPy calls, so
it needs a Python with Microsoft's `ucrtbase.dll` beside it, as conda's builds for win-64 have.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTS = (
    "tests/execution/test_process_trees.py",
    "tests/cli/test_windows.py",
    "tests/_utils/test_platforms.py",
)
RUNS = 150
FIT = ["fit", "spots.csv", "--models", "random-walk", "--runs", str(RUNS), "-o", "fitted"]
PATIENCE_SECONDS = 900

# Wine 8 lacks the library from which the wheels that are written in Rust take random numbers.
RANDOM_NUMBERS = """
unsigned char SystemFunction036(void *buffer, unsigned long size);
__declspec(dllexport) int ProcessPrng(void *buffer, unsigned long long size) {
    return SystemFunction036(buffer, size);
}
"""
# Wine 8 crashes on the queries that Python 3.12 makes through _wmi, which Python can do without.
WITHOUT_WMI = "import sys; sys.modules['_wmi'] = None\n"


class Windows:
    """A Wine prefix with a virtual environment, and a project whose path has a space."""

    def __init__(self, folder: Path) -> None:
        self.prefix, self.project = folder / "prefix", folder / "prefix/drive_c/my cells"
        self.venv = self.prefix / "drive_c/my venv"
        self.environment = {"WINEDEBUG": "-all", **os.environ, "WINEPREFIX": str(self.prefix)}
        self.environment["WINEDLLOVERRIDES"] = "ucrtbase=n,b"  # Microsoft's, if Python has it

    def install(self, python: Path) -> None:
        """Install the checkout, with the versions of constraints.txt."""
        self._wine("winecfg", "-v", "win10")
        library = self.prefix / "drive_c/windows/system32/bcryptprimitives.dll"
        if not library.exists():
            compiler = ["x86_64-w64-mingw32-gcc", "-shared", "-xc", "-", "-ladvapi32", "-o"]
            subprocess.run([*compiler, library], input=RANDOM_NUMBERS, text=True, check=True)
        self._wine(python, "-m", "venv", "--without-pip", r"C:\my venv")
        version = self._wine(python, "-c", "import sys; print(*sys.version_info[:2], sep='.')")
        packages = self.venv / "Lib/site-packages"
        install = ["uv", "pip", "install", "--quiet", "--link-mode=copy", "--target", packages]
        install += ["--python-platform", "windows", "--python-version", version.strip()]
        install += ["--constraint", ROOT / "constraints.txt", "--reinstall-package", "bettifit"]
        subprocess.run([*install, ROOT, "hypothesis", "pytest", "pytest-xdist"], check=True)
        (packages / "wine.pth").write_text(WITHOUT_WMI)
        self.project.mkdir(exist_ok=True)
        shutil.copy(ROOT / "examples/spots.csv", self.project)

    def python(self, *arguments: str, folder: Path | None = None) -> str:
        """Run the environment's Python, and return what it prints."""
        return self._wine(self.venv / "Scripts/python.exe", *arguments, folder=folder)

    def bettifit(self, *arguments: str) -> str:
        """Run a command in the project's folder, and return what it prints."""
        return self.python("-m", "bettifit", *arguments)

    def start(self, *arguments: str) -> "subprocess.Popen[bytes]":
        """Start a command that first writes its Windows process id to the file `pid`."""
        code = "import os, pathlib; pathlib.Path('pid').write_text(str(os.getpid()))\n"
        code += "from bettifit.cli import main; main()"
        return subprocess.Popen(
            ["wine", self.venv / "Scripts/python.exe", "-c", code, *arguments],
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def pythons(self) -> int:
        """Count the processes of Python in this prefix."""
        return self._wine("winedbg", "--command", "info proc").count("python.exe")

    def kill(self, pid: str) -> None:
        """Kill one process, as the Task Manager would."""
        self._wine("taskkill", "/f", "/pid", pid)

    def _wine(self, *command: str | Path, folder: Path | None = None) -> str:
        done = subprocess.run(
            ["wine", *command],
            cwd=folder or (self.project if self.project.exists() else None),
            env=self.environment,
            input="",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=PATIENCE_SECONDS,  # Wine itself sometimes stalls on a busy machine
        )
        require(not done.returncode, f"{command} exited with {done.returncode}:\n{done.stdout}")
        return done.stdout


def require(condition: object, fault: str) -> None:
    """End the check if a condition does not hold."""
    if not condition:
        raise SystemExit(f"FAILED: {fault}")


def wait_for(condition: Callable[[], object], fault: str, seconds: float) -> None:
    """End the check unless a condition comes to hold in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        require(time.monotonic() < deadline, fault)
        time.sleep(0.2)


def demo(windows: Windows) -> str:
    """The demo finds the model that made its cells."""
    windows.bettifit("demo")
    verdict = json.loads((windows.project / "bettifit-demo/result.json").read_bytes())["verdict"]
    require(verdict == "alignment", f"the demo's verdict is {verdict}")
    return f"the verdict is {verdict}"


def measure(windows: Windows) -> str:
    """A pattern is expanded, and its movie is measured."""
    windows.bettifit("measure", "*.csv", "-o", "measured")
    result = json.loads((windows.project / "measured/result.json").read_bytes())
    return f"the speed is {result['measures']['speed']['value']:.6g}"


def fit(windows: Windows) -> str:
    """A killed fit leaves no process, and the same command keeps its batches and finishes."""
    output = windows.project / "fitted"
    shutil.rmtree(output, ignore_errors=True)

    def batches() -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in output.glob("bank/*/prior*/[0-9]*.nc")}

    command = windows.start(*FIT, "--workers", "2", "--quiet")
    wait_for(lambda: batches() or command.poll() is not None, "no run ends", PATIENCE_SECONDS)
    if command.poll() is not None:
        require(False, f"the fit ended before it was killed:\n{command.communicate()[0]!r}")
    running = windows.pythons()
    windows.kill((windows.project / "pid").read_text())
    wait_for(lambda: not windows.pythons(), "workers outlive the killed command", 20)
    command.communicate()
    kept = batches()
    require(not (output / "result.json").exists(), "the fit had finished when it was killed")
    windows.bettifit(*FIT, "--workers", "2", "--quiet")
    require(kept.items() <= batches().items(), "the resumed fit replaced a batch")
    windows.bettifit("bank", "status", "fitted", "--check")
    windows.bettifit("bank", "verify", "fitted")
    return f"{running} processes ended with the kill; {len(kept)} of {len(batches())} batches kept"


def export(windows: Windows) -> str:
    """The resumed fit is exported."""
    windows.bettifit("export", "fitted", "--overwrite")
    figures = list((windows.project / "fitted/export").rglob("*.pdf"))
    require(figures, "the export has no figure")
    return f"{len(figures)} figures"


def init(windows: Windows) -> str:
    """A study on C: names data on Z:, which is the Linux file system."""
    data = f"Z:{(ROOT / 'examples/spots.csv').as_posix()}"
    windows.bettifit("init", data, "--overwrite")
    require(data in (windows.project / "study.toml").read_text("utf-8"), "the data are not named")
    return "the study names data on another drive"


def tests(windows: Windows) -> str:
    """The tests of processes, open files and long paths pass."""
    options = ["-q", "-n0", "-p", "no:cacheprovider"]
    return windows.python("-m", "pytest", *options, *TESTS, folder=ROOT).splitlines()[-1]


CHECKS = {check.__name__: check for check in (demo, measure, fit, export, init, tests)}


def main() -> None:
    """Install, and run the checks in order."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", type=Path, help="python.exe of a 64-bit CPython, 3.11 or later")
    parser.add_argument("--keep", type=Path, help="a folder to work in, and to use again")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=CHECKS, help="checks to run")
    arguments = parser.parse_args()
    require(arguments.python.is_file(), f"{arguments.python}: there is no such file.")
    for program in ("wine", "uv"):
        require(shutil.which(program), f"{program} is not on the PATH. Install it.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        (folder := (arguments.keep or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        windows = Windows(folder)
        windows.install(arguments.python.resolve())
        for name in arguments.only:
            print(f"{name}: {CHECKS[name](windows)}", flush=True)


if __name__ == "__main__":
    main()
