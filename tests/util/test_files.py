import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from safety_tasks._util import written_whole
from safety_tasks._util.files import scratch_path

WRITER = """
import pathlib, sys
from safety_tasks._util.files import scratch_path, written_whole
folder = pathlib.Path(sys.argv[1])
with written_whole(folder / "theirs.txt") as file, scratch_path(folder) as tree:
    file.write_text("half")
    (tree / "inner").mkdir(parents=True)
    print(flush=True)
    input()
"""


def write(path, text):
    with written_whole(path) as scratch:
        scratch.write_text(text)


def names(folder):
    return sorted(os.listdir(folder))


@pytest.mark.slow
def test_anothers_scratch_is_kept_while_it_lives_and_deleted_once_it_is_killed(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        theirs = names(tmp_path)
        write(tmp_path / "ours.txt", "one")
        while_alive = names(tmp_path)
        writer.kill()
    assert len(theirs) == 4
    assert while_alive == [*theirs, "ours.txt"]
    write(tmp_path / "ours.txt", "two")
    assert names(tmp_path) == ["ours.txt"]


def test_threads_that_write_one_file_all_succeed(tmp_path):
    texts = [str(number) * 1000 for number in range(100)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda text: write(tmp_path / "file", text), texts))
    assert names(tmp_path) == ["file"]
    assert (tmp_path / "file").read_text() in texts


def test_a_disk_that_is_full_only_at_the_flush_keeps_the_old_file(tmp_path, monkeypatch):
    write(tmp_path / "file", "old")
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    with pytest.raises(OSError, match=r"No space left: .*file'"):
        write(tmp_path / "file", "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_reader_that_blocks_the_rename_as_on_windows_is_waited_for(tmp_path, monkeypatch):
    def refuse_once(source, target):
        monkeypatch.undo()
        raise PermissionError

    monkeypatch.setattr(os, "replace", refuse_once)
    write(tmp_path / "file", "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["new"]


def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not a regular file"):
        write(tmp_path / "pipe", "text")


def test_a_scratch_folder_goes_with_all_in_it(tmp_path):
    with scratch_path(tmp_path) as folder:
        (folder / "inner").mkdir(parents=True)
    assert names(tmp_path) == []


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_written_to(code, tmp_path, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", Mock(side_effect=OSError(code, "No locks")))
    with written_whole(tmp_path / "first") as scratch:
        scratch.write_text("one")
        write(tmp_path / "second", "two")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"first": "one", "second": "two"}
