"""This module holds the result of a fit, of any number of movies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd

from bettifit._utils.archives import write_record
from bettifit._utils.errors import InputError
from bettifit._utils.records import Record, with_records
from bettifit._utils.wording import quoted_names
from bettifit.data.tracks import Tracks
from bettifit.io import movies_in
from bettifit.io.tables.plausibility import require_true_positions
from bettifit.observation.starts import first_frames
from bettifit.studies.fit import (
    mechanism_selection,
    migration_answer,
    posterior_runs,
    replicates,
    sampling,
)
from bettifit.studies.fit.estimate import Estimate
from bettifit.studies.fit.estimates import ModelFit
from bettifit.studies.fit.mechanism_selection import InclusionProbability
from bettifit.studies.fit.movie_fit import MovieFit, Sorting
from bettifit.studies.fit.predictor import Predictor
from bettifit.studies.fit.sampling import NO_PREDICTOR
from bettifit.studies.fit.sensitivity import Sensitivity, sensitivity_of
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.fit.verdict import BY_POSITION, CANNOT_TELL, NONE_FITS, likeliest, stated
from bettifit.studies.measure.answer import about_units, in_a_list
from bettifit.studies.results import Result, stamped, write_posterior
from bettifit.summaries.wound.detection import Wound

MAX_MOVIES_DESCRIBED = 3  # of which the answer says what was seen
T = TypeVar("T")


def labelled(movies: Sequence[T]) -> dict[str, T]:
    """Return one item for each movie, by the name of the movie's folder."""
    return {f"movie-{number}": movie for number, movie in enumerate(movies, start=1)}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FitResult(Result):
    """A result says which model explains the movies, with which parameters, and how surely.

    Attributes
    ----------
    answer : str
        The finding, in plain words.
    verdict : str
        A model's name, "cannot tell" or "none fits".
    models : dict
        For each model, its `probability`, whether it `fits`, and its `parameters`, each with a
        `median`, a 90% interval from `low` to `high`, and `draws`.
    mechanisms : dict
        For each mechanism, its `probability` and `verdict`.
    movies : dict
        The result of each movie alone, under "movie-1", "movie-2" and so on.
    conditions : dict
        The result of each condition, if the files name more than one.

    Examples
    --------
    >>> import bettifit as bf
    >>> tracks = bf.simulate("random-walk", {"speed": 1, "persistence": 2}, cells=30, frames=12)
    >>> result = bf.fit(tracks, models="random-walk", runs=5, workers=1, progress=False)
    >>> result.verdict, result.leader  # five runs are too few to test a model
    ('cannot tell', 'random-walk')
    """

    REPORT = "fit"

    fits: Mapping[str, MovieFit]  # by the name of each movie's folder
    settings: FitSettings
    predictor: Predictor | None = None  # if the set-up was declared

    # The parts.

    @property
    def has_several(self) -> bool:
        """Tell whether more than one movie was fitted."""
        return len(self.fits) > 1

    @cached_property
    def movies(self) -> dict[str, "FitResult"]:
        """Return the result of each movie alone."""
        if not self.has_several:
            return dict.fromkeys(self.fits, self)
        return {k: FitResult(fits={k: fit}, settings=self.settings) for k, fit in self.fits.items()}

    @property
    def movie(self) -> MovieFit:
        """Return all that was found in the only movie."""
        if self.has_several:
            raise InputError('This result has several movies. Pick one, as in .movies["movie-1"].')
        return next(iter(self.fits.values()))

    @cached_property
    def conditions(self) -> dict[str, "FitResult"]:
        """Return the result of each condition, if the files name more than one."""
        groups: dict[str, dict[str, MovieFit]] = {}
        for label, fit in self.fits.items():
            groups.setdefault(replicates.condition_of(fit.prepared.tracks), {})[label] = fit
        if len(groups) == 1:
            return {}
        return {name: self.with_fits(fits) for name, fits in groups.items()}

    def with_fits(self, fits: Mapping[str, MovieFit]) -> Self:
        """Return the result that these fits would have given.

        Parameters
        ----------
        fits : mapping of str to MovieFit
            A fit to each movie, by the movie's name.

        Returns
        -------
        FitResult
            A copy that has these fits. This result is unchanged.
        """
        return replace(self, fits=fits)

    @property
    def wound(self) -> Wound | None:
        """Return the wound of the only movie, if it has one."""
        return self.movie.wound

    @property
    def cell_types(self) -> Sorting | None:
        """Return how far the types of cell are sorted in the only movie, if it has types."""
        return self.movie.cell_types

    # What they say together.

    @cached_property
    def models(self) -> dict[str, ModelFit]:
        """Return each model's fit. Where there are conditions, only those have parameters."""
        names = next(iter(self.fits.values())).models
        pooled = {name: replicates.pooled_model(self.fits_of(name)) for name in names}
        if self.conditions:
            return {name: replace(fit, parameters={}) for name, fit in pooled.items()}
        return pooled

    @cached_property
    def asked(self) -> dict[str, InclusionProbability]:
        """Return the probability of each mechanism of crawling cells that was asked about."""
        if self.conditions:
            return {}
        fits = self.fits.values()
        return mechanism_selection.pooled([f.asked for f in fits], [f.prepared for f in fits])

    @cached_property
    def of_migration(self) -> dict[str, InclusionProbability]:
        """Return the mechanisms of `migration`, but for any namesakes that were asked about."""
        found = [fit.migration.mechanisms if fit.migration else {} for fit in self.fits.values()]
        pooled = {} if self.conditions else mechanism_selection.pooled_findings(found)
        return {name: each for name, each in pooled.items() if name not in self.asked}

    @property
    def mechanisms(self) -> dict[str, InclusionProbability]:
        """Return the probability of each mechanism."""
        return self.of_migration | self.asked

    @property
    def verdict(self) -> str:
        """Return the model that some movie names and none contradicts, or why there is none."""
        verdicts = {fit.verdict.name for fit in self.fits.values()}
        if named := verdicts & self.models.keys():
            return CANNOT_TELL if self.disagreements else named.pop()
        return NONE_FITS if NONE_FITS in verdicts else CANNOT_TELL

    @property
    def leader(self) -> str:
        """Return the model that is named or, failing that, the likeliest."""
        return self.verdict if self.verdict in self.models else likeliest(self.models)

    @property
    def ranked(self) -> dict[str, ModelFit]:
        """Return the models' fits with the leader first, and then by their probability."""
        order = sorted(self.models, key=lambda k: (k != self.leader, -self.models[k].probability))
        return {name: self.models[name] for name in order}

    @property
    def contenders(self) -> list[str]:
        """Return the leader, and any other model that is not ruled out."""
        return [k for k, fit in self.ranked.items() if k == self.leader or not fit.is_ruled_out]

    @cached_property
    def sensitivity(self) -> Sensitivity:
        """Return whether the verdict survives other priors."""
        return sensitivity_of(self)

    def fits_of(self, model: str) -> list[ModelFit]:
        """Return one model's fit to each movie.

        Parameters
        ----------
        model : str
            A key of `models`.

        Returns
        -------
        list of ModelFit
            A fit for each movie, in the order of `fits`.
        """
        return [fit.models[model] for fit in self.fits.values()]

    def simulate(self, seed: int = 0, *, model: str | None = None, start: object = None) -> Tracks:
        """Simulate a fitted model at a draw from its posterior.

        Parameters
        ----------
        seed : int
            The same seed gives the same run.
        model : str, optional
            A key of `models`. By default it is the `leader`.
        start : path, DataFrame, Tracks or array_like, optional
            Other cells to start from, within the field: a movie's first frame, or positions.

        Returns
        -------
        Tracks
            The run, seen as the data were, and in their coordinates, frames and units.
        """
        cells = None if start is None else first_frames(start, self.settings.options)
        return self.movie.posterior_runs.simulate(model or self.leader, seed, cells)

    def predict(self, data: object) -> "FitResult":
        """Judge further movies from what this fit has learned, with no new runs.

        The fit must have had a declared `setup`.

        Parameters
        ----------
        data : path, DataFrame, Tracks, or a list of those
            The movies, which are read and selected as those of the fit were.

        Returns
        -------
        FitResult
            Their verdict, probabilities, tests of fit and posteriors.
        """
        if not self.predictor:
            raise InputError(NO_PREDICTOR)
        return predicted(self.predictor, data, self.settings)

    # Whether they agree.

    @cached_property
    def disagreements(self) -> list[str]:
        """Return sentences on how the movies contradict each other."""
        return replicates.disagreements(self.fits)

    def estimates_of(self, parameter: str) -> list[Estimate | None]:
        """Return one parameter of the leading model, in each movie.

        Parameters
        ----------
        parameter : str
            The parameter's name.

        Returns
        -------
        list of Estimate or None
            An estimate for each movie, in the order of `fits`, or None where there is none.
        """
        return [fit.parameters.get(parameter) for fit in self.fits_of(self.leader)]

    @property
    def shared_parameters(self) -> list[str]:
        """Return the parameters of the leading model that every movie with estimates has."""
        return replicates.shared_parameters(self.fits_of(self.leader))

    @cached_property
    def differing_parameters(self) -> list[str]:
        """Return the parameters of the leading model in which some two movies clearly differ."""
        return [
            key
            for key in self.shared_parameters
            if replicates.differ([estimate for estimate in self.estimates_of(key) if estimate])
        ]

    @property
    def agree(self) -> bool:
        """Tell whether the movies may be taken as replicates, in their model and its parameters."""
        return not (self.conditions or self.disagreements or self.differing_parameters)

    # In words.

    @property
    def seen(self) -> list[str]:
        """Return what the movies show without any model, in sentences."""
        if not self.has_several:
            return self.movie.seen
        sentences = [
            f"In {label}: {' '.join(fit.seen)}" for label, fit in self.fits.items() if fit.seen
        ]
        if more := sentences[MAX_MOVIES_DESCRIBED:]:
            return [
                *sentences[:MAX_MOVIES_DESCRIBED],
                f"The reports of {len(more)} more movies say more.",
            ]
        return sentences

    @property
    def established(self) -> list[str]:
        """Return what `migration` found, in sentences, unless a simpler model is named."""
        named = self.models.get(self.verdict)
        if not self.of_migration or (named and not named.is_from_steps):
            return []
        if self.has_several:
            movies = [fit.migration for fit in self.fits.values() if fit.migration]
            biased = any(fit.prepared.seen.has_clear_bias for fit in self.fits.values())
            return [
                migration_answer.about_speed(movies),
                *migration_answer.about_mechanisms(self.of_migration, seems_biased=biased),
                *migration_answer.about_some_movies(movies, self.of_migration),
            ]
        assert self.movie.migration
        measures, seen = self.movie.migration.measures, self.movie.prepared.seen
        return list(migration_answer.about_cells(measures, self.of_migration, seen))

    @property
    def about_models(self) -> str:
        """Return the verdict in words, with how like the data the runs of `migration` are."""
        result = None if self.has_several else self.movie.migration
        if result and self.leader == result.name:
            return f"{self._verdict_in_words()} {migration_answer.about_likeness(result)}"
        return self._verdict_in_words()

    @property
    def about_stopping(self) -> str:
        """Say which models got no more runs after their first, or nothing."""
        if not (stopped := [name for name, fit in self.models.items() if fit.was_stopped]):
            return ""
        return (
            f"The first runs of {in_a_list(stopped)} showed that more could not change the answer, "
            "so no more were made."
        )

    @property
    def about_units(self) -> list[str]:
        """Return a sentence on how to give any unit that the first movie does not state."""
        migration = next(iter(self.fits.values())).migration
        return about_units(migration.measures.read) if migration else []

    @property
    def advice(self) -> list[str]:
        """Return the next thing to try, if the answer has findings to build on."""
        return [migration_answer.next_thing_to_try(self.of_migration)] if self.established else []

    @property
    def headline(self) -> str:
        """Return the words that open the report."""
        if self.conditions:
            return (
                f"Your movies are of {len(self.conditions)} conditions "
                f"({quoted_names(self.conditions)}), so each has its own answer. To test a "
                "difference between them, give a sample sheet with two or more wells of each."
            )
        if self.established:
            return migration_answer.headline(self.of_migration, self.fits.values())
        return self.answer if self.has_several else self._verdict_in_words() + self._on_tracking()

    @property
    def answer(self) -> str:
        """Return the finding, in plain words."""
        if self.conditions:
            answers = (f"{name}: {part.answer}" for name, part in self.conditions.items())
            return " ".join([self.headline, *answers])
        sentence = self.about_models
        if self.differing_parameters and self.models[self.leader].fits:
            sentence += (
                f" But the movies differ in {', '.join(self.differing_parameters)}, and may not be "
                "of one condition: use each movie's own estimate."
            )
        parts = [sentence + self._on_mechanisms() + self._on_posterior(), *self.seen]
        if self.established:
            parts = [*self.established, *self.seen, parts[0], *self.advice]
        return " ".join(parts) + self._on_tracking()

    def _verdict_in_words(self) -> str:
        count = len(self.fits)
        if count == 1:
            return self.movie.verdict.sentence
        if self.models[self.leader].is_from_steps and self.models[self.leader].fits is not None:
            passing = sum(bool(fit.fits) for fit in self.fits_of(self.leader))
            return f"The {self.leader} model passes its test of fit in {passing} of {count} movies."
        if self.disagreements:
            return f"We cannot tell, since your {count} movies disagree: {self.disagreements[0]}"
        if self.verdict == NONE_FITS:
            return f"None of the models tried explains all {count} of your movies."
        if self.models[self.leader].fits is None:
            return next(iter(self.fits.values())).verdict.sentence  # that the bank is too small
        if self.verdict == CANNOT_TELL:
            return f"We cannot tell: none of your {count} movies settles on a model."
        naming = sum(fit.verdict.name == self.verdict for fit in self.fits.values())
        return (
            f"Your cells {self.models[self.verdict].story}, as in the {self.verdict} model: "
            f"{naming} of {count} movies name it, and none contradicts it."
        )

    def _on_mechanisms(self) -> str:
        if self.has_several and self.models[self.leader].fits is None:
            return ""
        fits_by_model = {name: fit.fits for name, fit in self.models.items()}
        return mechanism_selection.in_words(self.asked, fits_by_model)

    def _on_posterior(self) -> str:
        """Name what the leader's data fix only in combination, and any failed check."""
        fit, words = self.models[self.leader], ""
        if fit.fits and fit.combinations:
            fixed = " and ".join(map(str, fit.combinations))
            words = f" The data fix {fixed} far better than the parameters alone."
        if fit.fits and fit.check and not fit.check.passes:
            held = min(fit.check.coverage, fit.check.nearest_coverage)
            words += (
                f" Its posterior may be too narrow: in test runs, 90% regions held the truth only "
                f"{held:.0%} of the time. More runs should mend that."
            )
        return words

    def _on_tracking(self) -> str:
        movies = (fit.prepared for fit in self.fits.values())
        return BY_POSITION if any(each.is_movie and not each.tracked for each in movies) else ""

    # Stored and shown.

    def to_dict(self) -> dict[str, Any]:
        """Return the result as result.json holds it.

        Returns
        -------
        dict
            The answer, the numbers behind it and the settings.
        """
        return stamped({**self._brief(), **self._details(), "settings": self.settings.repeatable()})

    def _brief(self) -> Record:
        return {
            "verdict": self.verdict,
            "answer": self.answer,
            "models": {name: fit.to_dict() for name, fit in self.models.items()},
            "mechanisms": {
                name: inclusion.to_dict() for name, inclusion in self.mechanisms.items()
            },
        }

    def _details(self) -> Record:
        if not self.has_several:
            return {"sensitivity": self.sensitivity, **self.movie.details()}
        return {
            "sensitivity": self.sensitivity,
            "agree": self.agree,
            "conditions": {name: part._brief() for name, part in self.conditions.items()},
            "disagreements": self.disagreements,
            "differing_parameters": self.differing_parameters,
            "movies": {label: movie.to_dict() for label, movie in self.movies.items()},
        }

    def _save_data(self, folder: Path) -> None:
        if self.has_several:
            for label, movie in self.movies.items():
                movie.save(folder / label)
        else:
            write_record(folder / posterior_runs.FILE, with_records(self.movie.posterior_runs))
        learned = {} if self.has_several else {k: m.posteriors for k, m in self.models.items()}
        if any(learned.values()) or self.predictor:
            record = {"posteriors": learned, "predictor": self.predictor}
            write_record(folder / sampling.FILE, with_records(record))
        if self.conditions:
            self._save_draws_by_movie(folder, list(self.fits))
            return
        draws = {
            name: {key: estimate.draws for key, estimate in fit.parameters.items()}
            for name, fit in self.models.items()
        }
        write_posterior(folder, draws, self.leader)

    def _save_draws_by_movie(self, folder: Path, labels: Sequence[str]) -> None:
        draws = {name: replicates.draws_by_movie(self.fits_of(name)) for name in self.models}
        write_posterior(folder, draws, self.leader, movies=labels)

    def _overview(self) -> pd.DataFrame:
        """Return a row for each model, and then one for each parameter of the leader."""
        if self.conditions:
            parts = {name: part._overview() for name, part in self.conditions.items()}
            return pd.concat(parts, names=["condition"]).reset_index("condition").fillna("")
        leader = self.leader
        rows = [
            {"model": name, "probability": stated(fit.probability), "standing": fit.standing}
            for name, fit in self.ranked.items()
        ]
        estimates = [
            {
                "model": leader,
                "parameter": key,
                "median": estimate.mode if estimate.is_discrete else estimate.median,
                "5%": "" if estimate.labels else estimate.low,
                "95%": "" if estimate.labels else estimate.high,
                "unit": estimate.unit,
                "remark": "unreliable" if self.models[leader].is_unreliable else estimate.remark,
            }
            for key, estimate in self.models[leader].parameters.items()
        ]
        return pd.DataFrame([*rows, *estimates], dtype=object).fillna("")


def predicted(predictor: Predictor, data: object, settings: FitSettings) -> FitResult:
    """Return the result of one or more further movies."""
    given = data if isinstance(data, list | tuple) else [data]
    # Tracks have been read already, and take no options.
    read = (movies_in(item, {} if isinstance(item, Tracks) else settings.options) for item in given)
    movies = [require_true_positions(movie) for each in read for movie in each.values()]
    if not movies:
        raise InputError("No data are given. Name a file of tracks.")
    fits = labelled([predictor.judge(movie, settings) for movie in movies])
    settings = settings.model_copy(update={"data": (), "output": None})
    return FitResult(fits=fits, settings=settings, predictor=predictor)
