"""Rules for studies, unsealings and looks: the holdout is spent in the open, and never comes back."""

from collections.abc import Iterable, Iterator

from forecast_gym.book.index import Book
from forecast_gym.book.studies import StudyState, targets_by_name
from forecast_gym.records.experiments import CYCLE, Study, Unsealing, is_stated
from forecast_gym.records.names import suggestion
from forecast_gym.records.refusals import Refusal
from forecast_gym.rules.setup import keys_are_kept, misplaced, name_is_free, series_exists


def series_has_one_study(study: Study, book: Book) -> Iterator[Refusal]:
    """A second study of the same outcomes would start their count of looks again."""
    for other in book.studies.values():
        if other.name != study.name and other.study.series.name == study.series.name:
            yield Refusal(
                code="second-study",
                problem=f"The looks at {study.series.name} are counted by the study {other.name}.",
                remedy=f"Name this one {other.name} too, to amend it.",
            )


def cycles_are_kept(study: Study, state: StudyState) -> Iterator[Refusal]:
    now = targets_by_name(study)
    moved = [asked for asked, old in state.targets.items() if now.get(asked, {}).get(CYCLE) != old[CYCLE]]
    if state.steps and (moved or study.series.name != state.study.series.name):
        what = f"{', '.join(moved[0])} is in cycle {state.targets[moved[0]][CYCLE]}" if moved else "its series is fixed"
        yield Refusal(
            code="changed-study",
            problem=f"An amendment keeps the study's series, and every target in its cycle: {what}.",
            remedy="Add targets and cycles, but move and drop none.",
        )


def study_refusals(study: Study, state: StudyState, book: Book) -> Iterator[Refusal]:
    if study.name != state.name:
        yield misplaced(f"study {study.name}", f"study {state.name}")
    yield from name_is_free(study.name, book.studies)
    yield from series_exists(study.series.name, book)
    yield from keys_are_kept(study.series, book)
    yield from series_has_one_study(study, book)
    yield from cycles_are_kept(study, state)


def cycles_exist(names: Iterable[str], state: StudyState) -> Iterator[Refusal]:
    for name in names:
        if name not in state.cycles:
            remedy = f"{suggestion(name, state.cycles)}Its cycles are {', '.join(state.cycles)}."
            yield Refusal(code="unknown-cycle", problem=f"{state.name} has no cycle {name[:100]}.", remedy=remedy)


def cycles_are_open(names: Iterable[str], state: StudyState) -> Iterator[Refusal]:
    for name in names:
        if name in state.cycles and state.cycles[name].sealed:
            yield Refusal(
                code="sealed-cycle",
                problem=f"Cycle {name} of {state.name} is sealed, so nothing can be scored on it.",
                remedy="Leave it out, "
                f"or open it for good with `forecast-gym unseal {state.name} {name} --reason WHY`.",
            )


def unsealing_refusals(unsealing: Unsealing, state: StudyState) -> Iterator[Refusal]:
    yield from cycles_exist([unsealing.cycle], state)
    if (cycle := state.cycles.get(unsealing.cycle)) and not cycle.sealed:
        problem = f"Cycle {unsealing.cycle} of {state.name} is not sealed, and never will be again."
        yield Refusal(code="not-sealed", problem=problem, remedy="There is nothing to do.")
    if not is_stated(unsealing.reason):
        yield Refusal(code="no-reason", problem="An unsealing needs a reason.", remedy="Say why, with --reason.")
