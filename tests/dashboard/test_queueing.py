import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

import queueing
from benchmarks import classroom


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_turns_are_in_order_with_the_urgent_first_and_those_who_wait_are_told():
    line, order, notices = queueing.Line("train"), [], {name: Mock() for name in ("later", "first", "second")}

    def work(name):
        with line.turn(notices[name], urgent=name != "later"):
            order.append(name)

    with ThreadPoolExecutor(3) as pool, line.turn(Mock()):
        for count, name in enumerate(notices, start=1):
            pool.submit(work, name)
            until(lambda count=count: len(line.waiting) == count)
        until(lambda: notices["second"].info.called)
        assert not order
    assert order == ["first", "second", "later"] and not notices["later"].info.called
    assert notices["second"].info.call_args_list[0].args == ("Waiting for a turn to train: 2 ahead of you.",)


def test_equal_work_is_done_once_and_a_failure_frees_the_line():
    line, shelf, calls, together = queueing.Line("train"), queueing.Shelf(2), [], threading.Barrier(8)

    def ask(_):
        together.wait()
        return shelf.once("key", lambda: (calls.append(1), time.sleep(0.05)), line, Mock())

    with pytest.raises(ZeroDivisionError):
        shelf.once("key", lambda: 1 / 0, line, Mock())
    with ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(ask, range(8)))) == 8
    assert calls == [1] and not line.busy and not line.waiting
    shelf.put("b", 1), shelf.put("c", 2)
    assert shelf.get("key") is None


@pytest.mark.slow
def test_a_small_room_gets_its_own_pictures_and_shares_its_sweeps():
    times, faults, _, sweeps = classroom.load(viewers=5, seconds=10, pause=1, train=False)
    assert len(times["opening"]) == 5 and times["light"] and not faults
    assert len(sweeps) == len(set(sweeps)) > 1
