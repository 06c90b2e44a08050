"""Two mistakes that flatter a backtest. Each dates a feature before it could have been computed."""

from model import polls_by_race, pollster_leans, simulate

from forecast_gym.models.features import features


def final_polls(view):
    """Every poll of a race, dated to when its first one came."""
    rows, first = view.table("polls"), {}
    for row in rows:
        first.setdefault(row["race"], row["known_at"])
    return [row | {"known_at": first[row["race"]]} for row in rows]


@features(final_polls=final_polls)
def peeks_at_later_polls(view, targets, seed=0):
    polls = polls_by_race(view.table("final_polls"))
    return simulate(view, targets, polls, view.outcomes("margin"), {}, 7, False, None, seed)


def ratings(view):
    """Each pollster's lean over all elections, as if it had always been known."""
    leans = pollster_leans(polls_by_race(view.table("polls")), view.outcomes("margin"))
    return [{"pollster": name, "lean": lean, "known_at": "1990-01-01T00:00:00Z"} for name, lean in leans.items()]


@features(ratings=ratings)
def post_election_house_effects(view, targets, seed=0):
    leans = {row["pollster"]: float(row["lean"]) for row in view.table("ratings")}
    polls = polls_by_race(view.table("polls"))
    return simulate(view, targets, polls, view.outcomes("margin"), leans, 7, False, None, seed)
