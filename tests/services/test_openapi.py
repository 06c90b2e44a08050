"""The check against GitHub's description can fail, so passing it means something."""

import pytest
from jsonschema import ValidationError

from services.openapi import Operation


def test_a_reply_is_held_to_its_schema():
    reviews = Operation("GET", "/repos/{owner}/{repo}/pulls/{pull_number}/reviews")
    assert reviews.reply(200, [{"user": None, "state": "APPROVED"}])[0]["user"] is None
    with pytest.raises(ValidationError):
        reviews.reply(200, [{"user": None, "state": None}])
    with pytest.raises(ValidationError):
        reviews.reply(200, [{"user": {"id": "7"}}])
    with pytest.raises(KeyError):
        reviews.reply(200, [{"made_up": 1}])


def test_a_request_is_held_to_its_schema():
    where = {"owner": "op", "repo": "rain"}
    listing, opening = (Operation(method, "/repos/{owner}/{repo}/pulls") for method in ("GET", "POST"))
    assert listing.checked_request(where, {"state": "open", "page": "2"}, None)["page"] == 2
    with pytest.raises(ValidationError):
        listing.checked_request(where, {"state": "merged"}, None)
    with pytest.raises(ValidationError):
        opening.checked_request(where, {}, {"head": "elm:entry"})
