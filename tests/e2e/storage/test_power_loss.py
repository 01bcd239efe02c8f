"""What was acknowledged survives a power cut, which unlike kill -9 drops all that was not synced."""
import itertools
import random
import threading

import pytest

from harness import wait_for
from harness.disk import Disk
from storage.test_kill import changers_of


def cut_power_amid_changes(daemon, disk, changers, counts, renames_survive):
    """Cuts it once each changer has had its count of further changes acknowledged, and starts the daemon again."""
    goals = [each.acknowledged + count for each, count in zip(changers, counts)]
    threads = [threading.Thread(target=each.run_until_killed) for each in changers]
    for thread in threads:
        thread.start()
    wait_for(lambda: all(each.acknowledged >= goal for each, goal in zip(changers, goals)), "changes", every=0.001)
    daemon.kill()
    for thread in threads:
        thread.join()
    disk.lose_power(daemon.state_dir, renames_survive)
    daemon.start()


def test_a_power_cut_loses_nothing_acknowledged(sysfs, start_daemon, tmp_path):
    sysfs.add()
    disk, choose = Disk(tmp_path), random.Random(1)
    daemon = start_daemon(env=disk.env)
    changers = list(changers_of(daemon).values())
    for renames_survive in [False, True] * 3:
        cut_power_amid_changes(daemon, disk, changers, choose.choices(range(1, 5), k=len(changers)), renames_survive)
        for changer in changers:
            changer.check()
        assert daemon.problems() == []


@pytest.mark.parametrize("of", ["file", "folder"])
def test_the_same_check_fails_with_an_fsync_taken_out(sysfs, start_daemon, tmp_path, of):
    sysfs.add()
    disk = Disk(tmp_path)
    daemon = start_daemon(env=disk.env)
    disk.take_out_fsync(of)
    caps = changers_of(daemon)["caps"]
    cut_power_amid_changes(daemon, disk, [caps], itertools.repeat(2), renames_survive=False)
    assert not caps.refusals
    with pytest.raises(AssertionError):
        caps.check()
