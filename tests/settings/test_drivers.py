"""The ethtool settings, on stand-ins for the drivers of Raspberry Pis and Jetsons."""

import pytest
from settings.drivers.port import Port

from factorbench.jobs import TrialFailed


@pytest.fixture
def plug(board):
    """Whatever a test does, the port must end as it was found."""
    ports = []

    def plug(driver, **registers):
        ports.append(Port(board.folder, driver, **registers))
        return ports[0]

    yield plug
    assert board.leave() == ""
    assert ports[0].registers == ports[0].as_found


@pytest.mark.parametrize("usecs", [50, 200])
def test_a_pi_5_gets_the_delay_asked_for_and_keeps_the_other_directions(board, plug, usecs):
    plug("macb")
    assert board.apply(ethtool="coalesce.rx-usecs", value=usecs) == str(usecs)
    assert board.shown(ethtool="coalesce.tx-usecs") == "49"


def test_a_new_ring_on_a_pi_5_leaves_its_owners_coalescing(board, plug):
    plug("macb", **{"rx-usecs": 127})
    board.apply(ethtool="ring.rx", value="max")
    assert [board.shown(ethtool=f"coalesce.{name}") for name in ("rx-usecs", "tx-usecs")] == ["101", "49"]


def test_a_pi_4_rounds_up_and_comes_back(board, plug):
    plug("bcmgenet")
    board.ask(board.request().apply([board.setting(ethtool="coalesce.rx-usecs", value=200)]))
    assert board.shown(ethtool="coalesce.rx-usecs") == "204"


def test_an_agx_orin_says_why_it_refuses_coalescing(board, plug):
    plug("nvethernet")
    with pytest.raises(TrialFailed, match="only while the port is down"):
        board.apply(ethtool="coalesce.rx-usecs", value=200)


@pytest.mark.parametrize("driver", ["lan78xx", "bcmgenet", "nvethernet", "r8168"])
def test_flow_control_goes_off_with_no_change_to_negotiation(board, plug, driver):
    port = plug(driver)
    board.apply(ethtool="pause.rx", value=False)
    assert port.registers["pause"] == {"autoneg": "on", "rx": "off", "tx": "off" if driver == "r8168" else "on"}


@pytest.mark.parametrize("driver", ["bcmgenet", "r8168"])
def test_eee_comes_back_with_the_modes_that_it_advertised(board, plug, driver):
    plug(driver, eee={"eee": "on", "tx-lpi": "off", "advertise": 0x20})
    board.apply(ethtool="eee", value=False)


def test_a_value_that_could_not_be_put_back_is_never_changed(board):
    """As kernel.modules_disabled, which takes only a 1."""
    one_way = 'get_once() { cat "$1"; }; set_once() { [[ $2 == 1 ]] && echo 1 >"$1"; }'
    file = board.write("switch", "0\n")
    reply = board.ask(board.request().add("eval", one_way).add("try_setting", "tried", "once", file, 1))
    assert "refuses its present value, 0" in reply["tried.refused"] and file.read_text() == "0\n"
