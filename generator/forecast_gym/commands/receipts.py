"""One comment on each pull request: its receipt, or the reasons that it has none."""

import re
from collections.abc import Iterator
from datetime import timedelta

from forecast_gym.commands.gym import Gym
from forecast_gym.commands.pulls import Answer
from forecast_gym.commands.reports import reasons_block
from forecast_gym.records.canonical import sha256
from forecast_gym.records.times import shifted
from forecast_gym.rules.chain import RECEIPT
from forecast_gym.world.github import Comment, GitHub

TRAILER = "Pull-request"
# A run that was cancelled after its push left no receipts, so later runs look back this far.
LOOK_BACK = timedelta(days=3)
_MARK = "<!-- forecast-gym "
_WORKFLOW_LOGIN = "github-actions[bot]"


class Commenter:
    def __init__(self, github: GitHub) -> None:
        self._github = github

    def explain(self, answer: Answer) -> None:
        if answer.state == "awaiting approval":
            text = (
                "**Waiting for approval.** This proposer is new. "
                "It lands once a maintainer approves this revision in a review."
            )
        else:
            text = (
                "**Not landed.** Each sweep looks again, "
                f"so push a fix or submit anew.\n\n{reasons_block(answer.refusals)}"
            )
        # A reason's words may hold the time, and a comment that changed at every sweep would use up the rate limit.
        state = sha256(repr((answer.head, answer.state, [(r.code, r.where) for r in answer.refusals])).encode())[:16]
        self._put(answer.number, state, text)

    def give_receipts(self, gym: Gym) -> None:
        since = shifted(gym.clock(), -LOOK_BACK)
        if owed := dict(_landings(gym, since)):
            comments = self._github.comments_since(shifted(since, -timedelta(hours=1)))
            given = {comment.body.partition("\n")[0] for comment in comments if self._is_ours(comment)}
            for number, receipt in owed.items():
                if f"{_MARK}{number}:{receipt} -->" not in given:
                    self._put(number, f"{number}:{receipt}", _receipt_text(receipt))

    def _put(self, number: int, state: str, text: str) -> None:
        mark = f"{_MARK}{state} -->"
        own = next((comment for comment in self._github.comments(number) if self._is_ours(comment)), None)
        if own is None:
            self._github.add_comment(number, f"{mark}\n{text}")
        elif not own.body.startswith(mark):
            self._github.edit_comment(own, f"{mark}\n{text}")

    def _is_ours(self, comment: Comment) -> bool:
        """Anyone can copy the mark, so the author must be a workflow or someone who could have swept."""
        user = comment.user
        return bool(
            comment.body.startswith(_MARK) and user and (user.login == _WORKFLOW_LOGIN or self._github.can_write(user))
        )


def _landings(gym: Gym, since: str) -> Iterator[tuple[int, str]]:
    for message in gym.repository.run(
        "log", "--first-parent", "--reverse", f"--since={since}", "--format=%B%x00"
    ).split("\0"):
        if receipt := RECEIPT.search(message):
            yield from (
                (int(number), receipt[0]) for number in re.findall(rf"(?m)^{TRAILER}: ([0-9]{{1,9}})$", message)
            )


def _receipt_text(receipt: str) -> str:
    return (
        f"**Landed** in log entry {receipt.split(':')[1]}. Keep this receipt somewhere of your own:\n\n"
        f"    {receipt}\n\n"
        "`forecast-gym verify --since RECEIPT` proves that any later copy of the ledger still holds it."
    )
