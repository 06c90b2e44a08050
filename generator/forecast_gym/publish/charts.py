"""Charts, drawn by Altair and saved as SVG so that they need no script."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import altair as alt
import vl_convert

from forecast_gym.verdicts.calibration import Point

# Both read on the light and on the dark background, and apart under colour blindness.
_INK = "#7d8590"
_ACCENT = "#2f81c9"


@cache
def _calibration_spec(claimed: str, observed: str) -> dict[str, Any]:
    """Built once for each pair of titles: a chart takes 50 ms to build, and new data none."""
    share = alt.Scale(domain=[0, 1])
    axis = alt.Axis(format=".0%", tickCount=5)
    points = alt.Chart(alt.NamedData(name="points")).encode(x=alt.X("claimed:Q", title=claimed, scale=share, axis=axis))
    height = alt.Y("observed:Q", title=observed, scale=share, axis=axis)
    diagonal = alt.Chart(alt.InlineData(values=[{"claimed": 0, "observed": 0}, {"claimed": 1, "observed": 1}]))
    chart = alt.layer(
        points.mark_rule(color=_ACCENT, opacity=0.3, strokeWidth=7).encode(
            y=alt.Y("low:Q", title=observed), y2="high:Q"
        ),
        diagonal.mark_line(color=_INK, strokeDash=[4, 4], strokeWidth=1).encode(x="claimed:Q", y="observed:Q"),
        points.mark_line(color=_ACCENT, strokeWidth=1.5).encode(y=height),
        points.mark_circle(color=_ACCENT, opacity=1, size=45).encode(y=height),
    )
    styled = (
        chart.properties(width=270, height=270, background="transparent")
        .configure_view(stroke=None)
        .configure_axis(
            labelColor=_INK,
            titleColor=_INK,
            tickColor=_INK,
            domainColor=_INK,
            gridColor=_INK,
            gridOpacity=0.2,
            labelFontSize=12,
            titleFontSize=13,
        )
    )
    return dict(styled.to_dict())


def calibration_chart(points: Sequence[Point], claimed: str, observed: str) -> bytes:
    rows = [
        {
            "claimed": point.claimed,
            "observed": point.observed,
            "low": point.band and point.band[0],
            "high": point.band and point.band[1],
        }
        for point in points
    ]
    spec = _calibration_spec(claimed, observed)
    with_data = spec | {"datasets": spec.get("datasets", {}) | {"points": rows}}
    return vl_convert.vegalite_to_svg(with_data, allowed_base_urls=[]).encode()
