"""What is read from a file that a factor sets."""

import shutil
import subprocess


def test_a_kernel_file_that_offers_a_choice_holds_the_marked_one(board):
    program = board.folder / "always [mad] no"
    program.symlink_to(shutil.which("cat"))
    with subprocess.Popen([program], stdin=subprocess.PIPE) as process:
        assert board.shown(file=f"/proc/{process.pid}/comm") == "mad"


def test_brackets_in_any_other_file_are_text(board):
    assert board.shown(file=str(board.write("own", "always [mad] no\n"))) == "always [mad] no"
