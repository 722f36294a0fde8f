"""A result that is read back from its folder."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bettifit._utils.archives import read_record
from bettifit._utils.errors import InputError
from bettifit._utils.wording import first_sentence
from bettifit.data.tracks import Tracks
from bettifit.io.options import ReadOptions
from bettifit.observation.starts import first_frames
from bettifit.studies.fit import posterior_runs, sampling
from bettifit.studies.fit.posterior_runs import PosteriorRuns
from bettifit.studies.fit.stored_models import StoredModel, stored_models
from bettifit.studies.results import Entries, figures_from, read_result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bettifit.studies.fit.predictor import Predictor
    from bettifit.studies.fit.result import FitResult
    from bettifit.studies.fit.settings import FitSettings


@dataclass(frozen=True, repr=False)
class StoredResult:
    """The result in a study's folder. Each key of its `result.json` is an attribute.

    Attributes
    ----------
    answer : str
        The finding, in plain words.
    models : dict
        Of a fit, each model's `probability`, `fits` and `parameters`, and its `sample(n, seed)`.
    mechanisms : dict
        Of a fit, each mechanism's `probability` and `verdict`.
    lacks : list of str
        What an older folder cannot do.
    """

    folder: Path
    _text: str

    @classmethod
    def read(cls, folder: Path) -> "StoredResult":
        """Read the result in a folder.

        Parameters
        ----------
        folder : Path
            The output folder of a study.

        Returns
        -------
        StoredResult
        """
        return cls(folder, read_result(folder))

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `result.json`.

        Returns
        -------
        dict
            The answer and the numbers behind it.
        """
        return dict(json.loads(self._text))

    @cached_property
    def _entries(self) -> Entries:
        entries: Entries = json.loads(self._text, object_hook=Entries)
        return entries

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        return getattr(self._entries, key)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._entries})

    @cached_property
    def models(self) -> dict[str, StoredModel]:
        """Return each model of a fit, with the `draws` of each parameter."""
        return stored_models(self.folder, self._entries)

    @property
    def lacks(self) -> list[str]:
        """Return what this folder of a fit cannot do, and a new fit could."""
        if "verdict" not in self._entries or "compared_model" in self._entries:
            return []
        folder = self.folder / next(iter(self._entries.get("movies", ())), "")
        needs = {
            "simulation": (folder / posterior_runs.FILE).exists(),
            "new posterior draws": all(
                "posterior_check" in m for m in self._entries.models.values()
            ),
        }
        return [ability for ability, is_there in needs.items() if not is_there]

    @property
    def leader(self) -> str:
        """Return the model of a fit that is named or, failing that, the likeliest."""
        models = self._entries.models
        named = self._entries.get("compared_model", self._entries.verdict)
        return str(named if named in models else max(models, key=lambda k: models[k].probability))

    @property
    def movies(self) -> Any:
        """Return the result of each replicate of a fit, or else the entry `movies`."""
        movies = self._entries.movies
        if isinstance(movies, Mapping) and "verdict" in self._entries:
            return {label: self.read(self.folder / label) for label in movies}
        return movies

    @cached_property
    def _runs(self) -> PosteriorRuns:
        file = self.folder / posterior_runs.FILE
        if "verdict" not in self._entries or "compared_model" in self._entries:
            raise InputError(f"{self.folder}: only the fit of a movie can simulate. Fit one.")
        if "movies" in self._entries:
            raise InputError('This result has several movies. Pick one, as in .movies["movie-1"].')
        if not file.exists():
            raise InputError(f"{file}: this file is missing. Repeat the fit, which writes it.")
        return PosteriorRuns.from_record(read_record(file))

    def simulate(self, seed: int = 0, *, model: str | None = None, start: object = None) -> Tracks:
        """Simulate a fitted model at a draw from its posterior.

        Parameters
        ----------
        seed : int
            The same seed gives the same run.
        model : str, optional
            A built-in model of the fit. By default it is the `leader`.
        start : path, DataFrame, Tracks or array_like, optional
            Other cells to start from, within the field: a movie's first frame, or positions.

        Returns
        -------
        Tracks
            The run, seen as the data were, and in their coordinates, frames and units.
        """
        runs, stored = self._runs, self._entries.settings
        options = {key: stored[key] for key in ReadOptions.__annotations__.keys() & stored.keys()}
        cells = None if start is None else first_frames(start, options)
        return runs.simulate(model or self.leader, seed, cells)

    @cached_property
    def _predictor(self) -> "tuple[Predictor, FitSettings]":
        from bettifit.studies.fit.predictor import Predictor  # which loads all that a fit does
        from bettifit.studies.fit.settings import FitSettings

        file = self.folder / sampling.FILE
        if not (file.exists() and (record := read_record(file)["predictor"])):
            raise InputError(sampling.NO_PREDICTOR)
        code = ("models", "summaries", "programs", "imports", "prior_from")
        stored = self.to_dict()["settings"]
        settings = FitSettings.checked({k: x for k, x in stored.items() if k not in code})
        return Predictor.from_record(record, settings.seed), settings

    def predict(self, data: object) -> "FitResult":
        """Judge further movies from what a fit in a declared set-up learned, with no new runs.

        Parameters
        ----------
        data : path, DataFrame, Tracks, or a list of those
            The movies, which are read and selected as those of the fit were.

        Returns
        -------
        FitResult
            Their verdict, probabilities, tests of fit and posteriors.
        """
        from bettifit.studies.fit.result import predicted

        predictor, settings = self._predictor
        return predicted(predictor, data, settings)

    @cached_property
    def figures(self) -> Mapping[str, "Figure"]:
        """Return the figures of the report by name. Each is drawn when it is asked for."""
        return figures_from("stored_figures", self.folder)

    def __repr__(self) -> str:
        lacks = f" It lacks {' and '.join(self.lacks)}; repeat its fit." if self.lacks else ""
        answer = first_sentence(self._entries.get("answer", str(self.folder)))
        return f"<StoredResult: {answer}{lacks}>"
