"""`rounds.json`: the rounds that a bot can still enter."""

from forecast_gym.book.state import RoundState
from forecast_gym.book.view import View
from forecast_gym.models.absences import absences
from forecast_gym.records import paths


def open_rounds_document(view: View) -> dict[str, object]:
    """Open as of the newest log entry, since a site has no clock: a reader compares `closes` with its own."""
    log = view.log()
    as_of = log[-1].entry.time if log else None
    return {
        "gym": view.settings.name,
        "repository": view.settings.repository,
        "as_of": as_of,
        "rounds": [
            _round(view, state)
            for state in view.rounds()
            if as_of and as_of < state.record.closes and not state.record.imported
        ],
    }


def _round(view: View, state: RoundState) -> dict[str, object]:
    record, series = state.record, state.record.series
    return {
        "id": record.id,
        "series": series.name,
        "opened": record.opened,
        "closes": record.closes,
        "reveal_by": record.reveal_by,
        "time_locked": record.lock is not None,
        "file": paths.round_file(record.id),
        "sha256": state.sha256,
        "kind": series.ranked_kind,
        "alpha": series.alpha,
        "levels": list(series.levels),
        "categories": list(series.categories),
        "units": series.units,
        "minimum": series.minimum,
        "maximum": series.maximum,
        "labels": series.labels | record.labels,
        "targets": list(record.targets),
        "sealed_by": sorted(sealed.proposer for sealed in view.commits(state)),
        "house_absences": absences(view, state),
    }
