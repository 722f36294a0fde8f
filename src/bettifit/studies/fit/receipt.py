"""A receipt lets the command repeat a finished fit's answer, without working it out again.

It holds a digest of all that the answer came from, and of the files that the fit left.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import joblib
from pydantic import BaseModel, ValidationError

from bettifit._utils.files import write_text
from bettifit.studies.fit.movie_set import MovieSet
from bettifit.studies.output import PRIVATE, OutputFolder

_PACKAGE = Path(__file__).parents[2]


class _Stored(BaseModel):
    digest: str
    answer: str


@dataclass(frozen=True)
class Receipt:
    """The receipt of one fit, in its output folder."""

    inputs: str
    folder: Path
    bank: Path

    @classmethod
    def of(cls, movies: MovieSet) -> Self | None:
        """Return the receipt, or None if the fit depends on more than its movies and settings."""
        settings = movies.settings
        reads_more = settings.summaries or settings.prior_from or settings.first_image
        if not settings.output or reads_more or any(m.is_custom for m in movies.request.models):
            return None
        code = [
            file.read_bytes()
            for file in sorted(_PACKAGE.rglob("*.*"))
            if file.parent.name != "__pycache__"
        ]
        inputs = joblib.hash([code, settings.repeatable(), movies.contents], "sha1")
        return cls(inputs, settings.output, settings.bank_of(settings.output))

    def answer(self) -> str | None:
        """Return the answer that was kept, if nothing has changed since."""
        with suppress(OSError, ValidationError):
            stored = _Stored.model_validate_json(self._file.read_bytes())
            if stored.digest == self._digest():
                return stored.answer
        return None

    def keep(self, answer: str) -> None:
        """Keep the answer of the fit that has just been stored."""
        with suppress(OSError):  # the fit is then only worked out again
            write_text(self._file, _Stored(digest=self._digest(), answer=answer).model_dump_json())

    @property
    def _file(self) -> Path:
        return self.folder / PRIVATE / "receipt.json"

    def _digest(self) -> str:
        return str(joblib.hash([self.inputs, sorted(set(self._files()))], "sha1"))

    def _files(self) -> Iterator[tuple[str, int, int]]:
        """Yield the name, size and time of each file of the result and of the bank."""
        readouts = (folder.parent for folder in self.folder.glob(f"*/{PRIVATE}"))
        recorded = [
            file
            for folder in (self.folder, *readouts)
            for file in OutputFolder(folder, "result").files
        ]
        for file in (*recorded, *filter(Path.is_file, self.bank.rglob("*"))):
            status = file.stat()
            yield str(file), status.st_size, status.st_mtime_ns
