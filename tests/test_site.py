import re
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import pytest

from forecast_gym.battery.story import Story
from forecast_gym.commands.build import build
from forecast_gym.commands.gym import Gym
from gyms import busy_story, refusal_codes, save

HOSTILE = "<script>alert(1)</script> <img src=//example.org/x> {{ 7 * 7 }}"


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.links, self.ids, self.text = set(), [], set(), ""
        self.feed(file.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]
        self.ids |= {value for name, value in attributes if name == "id"}

    def handle_data(self, data):
        self.text += data


def built(story, folder):
    build(Gym(save(story, folder)), folder / "_site")
    return {file: file.read_bytes() for file in (folder / "_site").rglob("*") if file.is_file()}


def test_every_link_is_relative_and_whole_and_users_text_stays_text(tmp_path):
    story = busy_story()
    story.join("gpt-4.1+tools", attribution=HOSTILE)
    story.files["ledger/gym.yaml"] += f"description: '{HOSTILE} *kept*'\n".encode()
    story.sweep()
    pages = {file: Page(file) for file in built(story, tmp_path) if file.suffix == ".html"}
    for file, page in pages.items():
        assert "script" not in page.tags
        for link in map(urlsplit, page.links):
            target = (file.parent / unquote(link.path)).resolve()
            assert not link.netloc
            assert target.is_file(), (file, link)
            assert not link.fragment or link.fragment in pages[target].ids
    site = tmp_path / "_site"
    assert HOSTILE in pages[site / "proposers/gpt-4.1+tools.html"].text
    assert "em" in pages[site / "index.html"].tags
    assert "Deadmitted by the binomial rule" in pages[site / "proposers/elm.html"].text
    assert "forfeit: unrevealed" in pages[site / "proposers/oak.html"].text
    assert "ledger/rounds/r1/commits/elm.1.json" in pages[site / "ledger/index.html"].text


def test_a_proposers_plot_shows_its_own_coverage(tmp_path):
    files = built(busy_story(), tmp_path)
    for name, held in (("elm", "0%"), ("fir", "100%")):
        chart = files[tmp_path / f"_site/charts/{name}-1-coverage.svg"].decode()
        assert re.search(
            f'aria-label="Claimed coverage: 80%; Outcomes inside the interval: {held}"[^>]*"circle"', chart
        )


def test_the_same_ledger_gives_the_same_bytes_and_a_bad_one_leaves_the_old_site(tmp_path):
    story = busy_story()
    first = built(story, tmp_path)
    assert built(story, tmp_path) == first
    path = next(path for path in story.files if "/scores/" in path)
    story.rewrite({path: story.files[path].replace(b",70,", b",7,")})
    assert refusal_codes(built, story, tmp_path) == ["wrong-score"]
    assert all(file.read_bytes() == data for file, data in first.items())
    assert refusal_codes(build, Gym(tmp_path), tmp_path / "ledger") == ["folder-in-use"]


@pytest.mark.parametrize("swept", [True, False])
def test_an_empty_gym_says_so(tmp_path, swept):
    story = Story()
    for path in [] if swept else [path for path in story.files if "/gym." not in path]:
        del story.files[path]
    assert b"Nothing has been scored yet" in built(story, tmp_path)[tmp_path / "_site/index.html"]
