"""Rules for outcomes."""

from collections.abc import Iterator

from forecast_gym.book.index import Book
from forecast_gym.book.outcomes import VOID
from forecast_gym.book.state import Moment
from forecast_gym.exact.numbers import is_canonical
from forecast_gym.records.names import suggestion
from forecast_gym.records.observations import Batch, Observation
from forecast_gym.records.refusals import Refusal
from forecast_gym.records.settings import Series
from forecast_gym.records.times import Time
from forecast_gym.rules.setup import series_exists


def follows_its_time(row: Observation, now: Time) -> Iterator[Refusal]:
    """A voiding may come early, as when an event is called off. A value may not."""
    if (row.value != VOID and row.time > now) or row.vintage > now:
        yield Refusal(
            code="premature-outcome",
            problem=f"The outcome for {max(row.time, row.vintage)} cannot be known at {now}.",
            remedy="Resolve it once that time has passed.",
        )


def fits_its_series(row: Observation, series: Series) -> Iterator[Refusal]:
    allowed = series.categories or (("0", "1") if series.kinds == ("probability",) else None)
    if (
        row.value != VOID
        and not series.takes_any_category
        and not (row.value in allowed if allowed else is_canonical(row.value))
    ):
        wanted = f"one of {', '.join(allowed)}" if allowed else "a number"
        yield Refusal(
            code="bad-outcome",
            problem=f"An outcome of {series.name} is {wanted}, not {row.value[:40]!r}.",
            remedy=f"{suggestion(row.value, allowed or ())}Correct the value, or void the target with --void.",
        )


def row_refusals(row: Observation, series: Series, now: Time) -> Iterator[Refusal]:
    yield from follows_its_time(row, now)
    yield from fits_its_series(row, series)


def observation_refusals(batch: Batch, path: str, book: Book, moment: Moment) -> Iterator[Refusal]:
    series = book.settings.series_named(batch.series)
    if series is None:
        yield from series_exists(batch.series, book)
        return
    fixed = book.subject_keys.get(batch.series, batch.keys)
    if batch.keys != fixed:
        problem = f"The outcomes of {series.name} are keyed by {', '.join(fixed) or 'time alone'}."
        yield Refusal(code="changed-keys", problem=problem, remedy="Resolve them again, with those columns.")
    # A file written too early stays premature, however long it waits for a sweep.
    now = min(batch.made_at, moment.time)
    for line, row in enumerate(batch.rows, batch.first_line):
        for refusal in row_refusals(row, series, now):
            yield refusal.at(f"{path}:{line}")
