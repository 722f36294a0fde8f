"""Where the pictures come from: real results, public movies, and tutorials that are followed."""

import contextlib
import io
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from bettifit.cli import main as run_command

DOCS = Path(__file__).resolve().parents[2] / "docs"
EXAMPLE = "pseudomonas_wt_1"  # the movie of the README, the ideas and the annotated report


@dataclass(frozen=True)
class Folders:
    """Where the script finds real results and movies, and where it may work."""

    results: Path
    data: Path
    work: Path

    def movie(self, name):
        return next(self.data.glob(f"*/{name}.csv.gz"))

    def tutorial(self, name, after=None):
        """Follow a tutorial, and return its folder. `printed.txt` there has what it printed."""
        folder = self.tutorial(after) if after else self.work / name
        log = folder / (f"printed-{name}.txt" if after else "printed.txt")
        if not log.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
                follow(DOCS / "tutorials" / f"{name}.md")
            log.write_text(printed.getvalue(), encoding="utf-8")
        return folder


def follow(page):
    """Run a tutorial's code and commands in the current folder."""
    text = page.read_text(encoding="utf-8").partition("\n## With your own")[0]
    for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text):
        if file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, {})
        elif language == "sh":
            for line in code.splitlines():
                print("$", line)
                words = shlex.split(line)[1:]
                if words[0] in ("fit", "phases", "necrosis", "calibrate"):
                    words += ["--workers", "1", "--quiet"]
                if words[0] in ("simulate", "export"):
                    words.append("--overwrite")
                run_command(words)
