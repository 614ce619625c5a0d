import os
import stat

import pytest

from isogloss import OutputError
from isogloss.runtime.outputs import Kind, Output, note_inputs, tracking_files

NOTES, TABLE = Kind("notes"), Kind("a table", signature=rb"ours,")
PAGES = Kind("pages", members=r"page-\d\.html")


def write(kind, path, content, overwrite=False):
    with Output.file(kind, path, overwrite).writing_file() as file:
        file.write_text(content)


def write_pages(folder, *numbers, overwrite=False):
    with Output.files(PAGES, folder, overwrite=overwrite).writing() as staging:
        for number in numbers:
            (staging / f"page-{number}.html").write_text(str(numbers))


def names(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".isogloss")


@pytest.mark.parametrize("kind", [NOTES, TABLE])
def test_only_an_earlier_output_of_the_same_kind_is_replaced(kind, tmp_path):
    path = tmp_path / "out"
    path.touch()
    write(kind, path, "ours,1")
    write(kind, path, "ours,2")
    with pytest.raises(OutputError, match="did not write as a plot"):
        write(Kind("a plot"), path, "x")
    path.write_text("the user's")
    with pytest.raises(OutputError, match="--overwrite"):
        write(kind, path, "ours,3")
    assert path.read_text() == "the user's"
    write(kind, path, "ours,4", overwrite=True)
    assert path.read_text() == "ours,4" and names(tmp_path) == ["out"]


def test_a_read_only_file_is_never_replaced(tmp_path):
    write(TABLE, tmp_path / "out", "ours,1")
    (tmp_path / "out").chmod(0o444)
    with pytest.raises(OutputError, match="read-only"):
        write(TABLE, tmp_path / "out", "ours,2", overwrite=True)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_never_replaced_under_any_name_in_either_order(link, tmp_path):
    (tmp_path / "in").write_text("ours,1")
    link(tmp_path / "in", tmp_path / "out")
    steps = [
        lambda: note_inputs([tmp_path / "in"]),
        lambda: Output.file(TABLE, tmp_path / "out", True),
    ]
    for first, second in (steps, steps[::-1]):
        with tracking_files():
            first()
            with pytest.raises(OutputError, match="one of the inputs"):
                second()


def test_two_outputs_cannot_share_a_path(tmp_path):
    with tracking_files(), pytest.raises(OutputError, match="both notes and a table"):
        Output.file(NOTES, tmp_path / "out")
        Output.file(TABLE, tmp_path / "out")


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    output = Output.file(NOTES, tmp_path / "out")
    (tmp_path / "out").write_text("the user's")
    with pytest.raises(OutputError), output.writing_file() as file:
        file.write_text("ours")
    assert (tmp_path / "out").read_text() == "the user's"


def test_a_run_that_fails_leaves_the_old_output(tmp_path):
    write_pages(tmp_path, 1, 2)
    with pytest.raises(KeyboardInterrupt), Output.files(PAGES, tmp_path).writing() as staging:
        (staging / "page-1.html").write_text("new")
        raise KeyboardInterrupt
    assert [(tmp_path / name).read_text() for name in names(tmp_path)] == ["(1, 2)"] * 2


def test_replacing_a_file_keeps_its_mode_and_its_links(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write(NOTES, tmp_path / "link", "new")
    assert (tmp_path / "real").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600


def test_a_reused_folder_holds_one_run_and_whatever_the_user_added(tmp_path):
    write_pages(tmp_path, 1, 2)
    (tmp_path / "notes.txt").write_text("the user's")
    write_pages(tmp_path, 2, 3)
    assert names(tmp_path) == ["notes.txt", "page-2.html", "page-3.html"]
    (tmp_path / "page-9.html").write_bytes((tmp_path / "page-2.html").read_bytes())
    with pytest.raises(OutputError, match="page-9"):
        write_pages(tmp_path, 1)
    write_pages(tmp_path, 1, overwrite=True)
    assert names(tmp_path) == ["notes.txt", "page-1.html"]
