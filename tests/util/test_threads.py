import threading

import pytest

from safety_tasks._util.threads import Threads


def test_no_thread_is_still_working_when_ctrl_c_reaches_the_caller():
    interrupted, finished = threading.Event(), []

    def work(start, stop):
        if start == 0:
            interrupted.set()
            raise KeyboardInterrupt
        interrupted.wait()
        finished.append(sum(range(1_000_000)))

    threads = Threads(2)
    with pytest.raises(KeyboardInterrupt):
        threads.spread(work, 2, least=1)
    assert len(finished) == 1
    threads.spread(lambda start, stop: finished.append(start), 2, least=1)
    assert sorted(finished[1:]) == [0, 1]
