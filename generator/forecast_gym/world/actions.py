"""What GitHub Actions gives a step, and takes from it."""

import json
import os
from pathlib import Path


def is_running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def pull_request_author() -> int | None:
    event = os.environ.get("GITHUB_EVENT_PATH")
    payload = json.loads(Path(event).read_bytes()) if event else {}
    author = payload.get("pull_request", {}).get("user", {}).get("id")
    return author if isinstance(author, int) else None


def add_to_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)


def set_flag(name: str, value: bool) -> None:
    _append("GITHUB_OUTPUT", f"{name}={str(value).lower()}")


def _append(variable: str, text: str) -> None:
    if is_running() and (file := os.environ.get(variable)):
        with Path(file).open("a", encoding="utf-8") as stream:
            stream.write(f"{text}\n")


def was_asked_for() -> bool:
    """A maintainer's push or click, which may have changed the site and not the ledger."""
    return os.environ.get("GITHUB_EVENT_NAME") in ("push", "workflow_dispatch")


def unattended_trigger() -> str | None:
    """What started this run on GitHub or GitLab, unless it was someone's click."""
    if (event := os.environ.get("GITHUB_EVENT_NAME", "workflow_dispatch")) != "workflow_dispatch":
        return event
    return "schedule" if os.environ.get("CI_PIPELINE_SOURCE") == "schedule" else None
