"""The authority and the relay give what the product accepts, and only when they should."""

import json

import pytest

from forecast_gym.proof.tokens import check_token
from forecast_gym.records.refusals import Refused
from forecast_gym.world import clock
from forecast_gym.world.inputs import load_trust
from forecast_gym.world.web import Unavailable, fetch_beacon, time_stamp
from services.authority import Authority
from services.drand import Relay


def test_the_authority_stamps_the_real_clock_until_it_is_down(tmp_path):
    with Authority(tmp_path) as authority:
        trust, before = load_trust((authority.root,)), clock.now()
        token = time_stamp(b"entry", [authority.url], trust)
        assert before <= check_token(token, b"entry", trust).time <= clock.now()

        authority.down = True
        with pytest.raises(Refused, match="no-witness"):
            time_stamp(b"entry", [authority.url], trust)


def test_the_relay_signs_only_rounds_that_are_due(tmp_path, shared):
    vector = json.loads((shared / "vectors" / "test-chain.json").read_text())
    with Relay(tmp_path, vector["secret_scalar"], vector["info"]) as relay:
        chain = load_trust((relay.info_file,)).chain(relay.chain_hash)
        assert fetch_beacon(chain, 5, [relay.url]).signature == vector["beacon"]["signature"]
        with pytest.raises(Unavailable, match="425"):
            fetch_beacon(chain, chain.round_at(clock.now()) + 1000, [relay.url])
