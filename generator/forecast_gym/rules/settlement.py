"""What falls due at a log entry: rulings, then scores, then verdicts.

The sweep writes these files and `verify` writes them again to compare, with this same code.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial

from forecast_gym.book.state import Judged, Moment, RoundState, Sealed, by_close
from forecast_gym.exact.forms import claim
from forecast_gym.exact.scores import Score
from forecast_gym.records import paths
from forecast_gym.records.canonical import from_json, malformed, to_csv, to_json
from forecast_gym.records.refusals import Refusal, raise_any
from forecast_gym.records.rows import Ruling, Verdict
from forecast_gym.records.score_rows import header, read_scores, score_rows
from forecast_gym.records.settings import Rule
from forecast_gym.records.targets import Result, Target
from forecast_gym.records.times import duration, shifted
from forecast_gym.rules.intake import Intake
from forecast_gym.verdicts.admission import Tally, passes_probation
from forecast_gym.verdicts.results import forfeit, forfeit_claim, result_of


class Settlement:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._book = intake, intake.book
        # By series and proposer: the epoch being followed, how many events it has seen, and its tally.
        self._tallies: dict[tuple[str, str], tuple[int, int, Tally]] = {}

    def derive(self, moment: Moment) -> dict[str, bytes]:
        """Work out all that is due, index it, and return its files."""
        files: dict[str, bytes] = {}
        touched: dict[tuple[str, str], set[Rule]] = defaultdict(set)
        for state in self._closed_rounds(moment):
            record = state.record
            rulings = [ruling for sealed in _in_order(state) if (ruling := self._ruling(sealed, moment))]
            for ruling in rulings:
                self._book.add_ruling(ruling, moment)
            if rulings:
                files[paths.rulings(record.id, moment.entry)] = to_json(rulings)
            rows = []
            for sealed, outcomes in self._work(state, moment):
                if results := self._results(sealed, outcomes):
                    event = self._book.add_results(sealed, results, moment)
                    earlier = {old.target: entry for entry, old in event.replaced}
                    rows += score_rows(f"{sealed.proposer}.{sealed.seq}", results, earlier)
                    if not record.imported:
                        touched[sealed.proposer, record.series.name].add(record.series.admission)
            if rows:
                files[paths.scores(record.id, moment.entry)] = to_csv([header(record.series.keys), *rows])
        verdicts: dict[str, list[Verdict]] = defaultdict(list)
        for (proposer, series), rules in sorted(touched.items()):
            if verdict := self._verdict(series, proposer, rules):
                self._book.verdicts[series, proposer].append(Judged(verdict, moment))
                verdicts[proposer].append(verdict)
        return files | {paths.verdicts(name, moment.entry): to_json(own) for name, own in verdicts.items()}

    def accept(self, files: Mapping[str, bytes], moment: Moment) -> None:
        """Index what an earlier sweep logged, without reading a reveal or working out a score."""
        path = ""
        try:
            for state in self._closed_rounds(moment):
                if (path := paths.rulings(state.record.id, moment.entry)) in files:
                    for ruling in from_json(files[path], list[Ruling]):
                        self._book.add_ruling(ruling, moment)
                path = paths.scores(state.record.id, moment.entry)
                logged = read_scores(files[path], state.targets) if path in files else {}
                for sealed, _ in self._work(state, moment):
                    if results := logged.get(f"{sealed.proposer}.{sealed.seq}"):
                        self._book.add_results(sealed, results, moment)
        except (KeyError, ValueError) as error:
            raise malformed(f"it names {error}, which the ledger does not hold", path) from error
        for path, data in files.items():
            for verdict in from_json(data, list[Verdict]) if paths.place(path).kind == "verdicts" else ():
                self._book.verdicts[verdict.series, verdict.proposer].append(Judged(verdict, moment))

    def _closed_rounds(self, moment: Moment) -> Iterator[RoundState]:
        """Close every round that is due before any is scored, so that no stake knows a score of this entry."""
        active = by_close(self._book.active.values())
        closed = [state for state in active if state.record.imported or state.record.closes <= moment.time]
        for state in closed:
            if not state.closed:
                self._book.close(state, moment)
        for state in closed:
            yield state
            if all(sealed.ruling for sealed in state.standing.values()) and not _awaits_a_vintage(state, moment):
                del self._book.active[state.record.id]

    def _ruling(self, sealed: Sealed, moment: Moment) -> Ruling | None:
        record = sealed.round.record
        if sealed.ruling:
            return None
        if sealed.revealed:
            claims = [claim(forecast.form, record.series.alpha) for _, forecast in self._intake.answers(sealed)]
            counts = len(claims) - claims.count(""), claims.count(record.series.alpha)
            return Ruling(
                commit=sealed.commit.id,
                status="revealed",
                forecasts=len(claims),
                claims=counts[0],
                claims_at_alpha=counts[1],
            )
        # Without its beacon nobody can tell whether an envelope is good, so its commit waits.
        if moment.time < record.reveal_by or (sealed.envelope and not sealed.round.beacon):
            return None
        raise_any(forfeit_is_deserved(sealed, self._intake))
        missed = len(record.targets) if forfeit_claim(record.series) else 0
        return Ruling(
            commit=sealed.commit.id,
            status="bad-envelope" if sealed.envelope else "unrevealed",
            forecasts=len(record.targets),
            claims=missed,
            claims_at_alpha=missed,
        )

    def _work(self, state: RoundState, moment: Moment) -> Iterator[tuple[Sealed, dict[Target, str]]]:
        """Each commit that can be scored, with the outcomes that are new to it."""
        outcomes = [self._book.outcome(target, moment.time) for target in state.targets]
        # A forfeit's price depends on every reveal, so it waits until all are in.
        all_ruled = all(sealed.ruling for sealed in state.standing.values())
        for sealed in _in_order(state):
            if sealed.ruling and (all_ruled or not sealed.forfeited) and sealed.settled != outcomes:
                before, sealed.settled = sealed.settled or [None] * len(outcomes), outcomes
                pairs = zip(state.targets, outcomes, before, strict=True)
                yield sealed, {target: new for target, new, old in pairs if new is not None and new != old}

    def _results(self, sealed: Sealed, outcomes: Mapping[Target, str]) -> list[Result]:
        if not outcomes:
            return []
        if not sealed.forfeited:
            answers = self._intake.answers(sealed)
            return [result_of(target, forecast, outcomes[target]) for target, forecast in answers if target in outcomes]
        revealed: dict[Target, list[Score]] = defaultdict(list)
        for rival in _in_order(sealed.round):
            for result in () if rival.forfeited else self._results(rival, outcomes):
                revealed[result.target] += [result.score] if result.score else []
        return [forfeit(target, outcome, revealed[target]) for target, outcome in outcomes.items()]

    def _verdict(self, series: str, proposer: str, rules: set[Rule]) -> Verdict | None:
        key = series, proposer
        epoch, events = len(self._book.verdicts.get(key, ())), self._book.events[key]
        followed, seen, tally = self._tallies.get(key, (epoch, 0, Tally()))
        if followed != epoch:
            seen, tally = 0, Tally()
        for event in events[seen:]:
            if event.sealed.epoch == epoch:
                tally.follow(event)
        self._tallies[key] = epoch, len(events), tally
        verdict = partial(
            Verdict, proposer=proposer, series=series, proposer_records=len(self._book.proposers[proposer])
        )
        if epoch % 2 and passes_probation(tally.records["alpha"], (epoch + 1) // 2):
            _, claims, misses = tally.records["alpha"].probation()
            return verdict(verdict="readmitted", rule="probation", scope="alpha", claims=dict(claims), misses=misses)
        if epoch % 2 == 0 and (failure := tally.failure(rules)):
            (rule, scope), record = failure, tally.records[failure[1]]
            return verdict(
                verdict="deadmitted", rule=rule, scope=scope, claims=dict(+record.claims), misses=record.misses
            )
        return None


def forfeit_is_deserved(sealed: Sealed, intake: Intake) -> Iterator[Refusal]:
    if sealed.envelope and isinstance(intake.opened(sealed), bytes):
        yield Refusal(
            code="false-forfeit",
            where=sealed.envelope_path,
            problem=f"The envelope of {sealed.commit.id} opens to a valid reveal, which the log leaves out.",
            remedy="A good envelope cannot forfeit: do not trust this ledger.",
        )


def _in_order(state: RoundState) -> list[Sealed]:
    return [state.standing[name] for name in sorted(state.standing)]


def _awaits_a_vintage(state: RoundState, moment: Moment) -> bool:
    rule = state.record.series.vintage
    if rule in ("first", "latest"):
        return False
    return moment.time < shifted(max(target.time for target in state.targets), duration(rule))
