"""The last known value, give or take what the series has moved by before."""

from fractions import Fraction


def forecast(view, targets):
    """`view` is what the gym knows now. Yield a row for each forecast; a target with no row is skipped."""
    for target in targets:
        series, past = target.series, [value for _, value in view.history(target)]
        if len(past) < 8:
            continue
        horizon = target.keys.get("horizon", "1")
        ahead = min(max(int(horizon) if horizon.isdecimal() else 1, 1), len(past) - 1)
        moves = [later - earlier for earlier, later in zip(past, past[ahead:], strict=False)]
        outcomes = sorted(past[-1] + sign * move for move in moves for sign in (1, -1))
        alpha = Fraction(series.alpha)
        levels = [Fraction(level) for level in series.levels] or [alpha / 2, 1 - alpha / 2]
        low, high = float(series.minimum or "-inf"), float(series.maximum or "inf")
        values = [min(max(float(outcomes[int(level * len(outcomes))]), low), high) for level in levels]
        row = {**target.keys, "time": target.time}
        if series.levels:
            yield from ({**row, "level": at, "value": value} for at, value in zip(series.levels, values, strict=True))
        else:
            yield {**row, "lower": values[0], "upper": values[1]}
