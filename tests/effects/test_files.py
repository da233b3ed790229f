"""A trial's folder is the table `@files`."""

import os
import secrets
import shutil
from pathlib import Path

import pytest

import thinkingbox as tb
from tests.effects.conftest import expecting, found, rows
from tests.worlds.conftest import play
from thinkingbox.worlds import contains, regex


@pytest.fixture
def uploads(tmp_path):
    (folder := tmp_path / "uploads" / "old").mkdir(parents=True)
    (folder / "a.txt").write_text("one")
    (folder / "a.txt").chmod(0o444)
    (folder.parent / "logo.png").write_bytes(b"\x89PNG\0")
    return folder.parent


def writing(files):
    def act(at):
        for name, content in files.items():
            path = Path(at["files_path"], name)
            path.parent.mkdir(exist_ok=True)
            path.unlink() if content is None else path.write_bytes(content)

    return act


async def test_created_changed_and_deleted_files_are_graded_and_the_fixture_is_untouched(sandbox, uploads):
    task = expecting(
        tb.World(files=uploads),
        tb.insert("@files", path="new/b.txt", content=contains("two")),
        tb.update("@files", {"path": "old/a.txt"}, content="uno"),
        tb.delete("@files", path="logo.png"),
    )
    right = {"new/b.txt": b"It is two.", "old/a.txt": b"uno", "logo.png": None}
    for change, differences in [
        ({}, []),
        ({"new/b.txt": b"three"}, [("wrong", "@files", "content")]),
        ({"old/a.txt": b"une"}, [("wrong", "@files", "content")]),
        ({"logo.png": b"\x89PNG\0"}, [("missing", "@files", None)]),
        ({".hidden": b""}, [("extra", "@files", None)]),
    ]:
        assert await found(sandbox, task, writing(right | change)) == differences

    assert sorted(each.name for each in uploads.rglob("*")) == ["a.txt", "logo.png", "old"]
    assert (uploads / "old/a.txt").read_text() == "one"


async def test_an_empty_folder_is_a_row_and_one_that_holds_files_is_told_by_them(sandbox, uploads):
    def doing(*acts):
        return lambda at: [act(Path(at["files_path"], name)) for act, name in acts]

    (uploads / "inbox").mkdir()
    world = tb.World(files=uploads, ignore=["@files/logs/*", "@files/*.tmp"])
    moved = expecting(world, tb.insert("@files", path="inbox/b.txt"), tb.delete("@files", path="old/a.txt"))
    move = [(Path.touch, "inbox/b.txt"), (Path.unlink, "old/a.txt")]
    unseen = [(Path.mkdir, "logs"), (Path.mkdir, "work"), (Path.touch, "work/a.tmp")]

    assert await found(sandbox, moved, doing(*move, *unseen)) == []
    assert await found(sandbox, moved, doing(*move, (Path.rmdir, "old"))) == []
    for act in (Path.mkdir, "2026"), (Path.rmdir, "inbox"):
        assert await found(sandbox, expecting(world), doing(act)) == [("extra", "@files", None)]
    made = expecting(world, tb.insert("@files", path="2026/"))
    assert await found(sandbox, made, doing((Path.mkdir, "2026"))) == []
    assert await found(sandbox, made, doing()) == [("missing", "@files", None)]


@pytest.mark.parametrize("content", [b"\x89PNG\0", b"text", "x" * (2 << 20)], ids=["binary", "bytes", "huge"])
async def test_binary_and_huge_files_are_compared_whole(sandbox, content):
    task = expecting(tb.World(files=True), tb.insert("@files", path="f", content=content))
    data = content.encode() if isinstance(content, str) else content

    assert await found(sandbox, task, writing({"f": data})) == []
    assert await found(sandbox, task, writing({"f": data[:-1] + b"?"})) == [("wrong", "@files", "content")]


async def test_a_task_may_start_with_files_of_its_own(sandbox, uploads):
    world, own = (
        tb.World(files=uploads),
        [{"path": "in/a.bin", "content": b"\xff"}, {"path": "old/a.txt", "content": "2"}],
    )
    task = expecting(world, tb.delete("@files", path="in/a.bin"), rows={"@files": own})

    assert await found(sandbox, task, writing({"in/a.bin": None, "old/a.txt": b"2"})) == []
    assert await found(sandbox, expecting(world), writing({"old/a.txt": b"one"})) == []
    for path in ("../a", str(uploads / "a")):
        with pytest.raises(tb.ThinkingBoxError, match="Give a path within the folder"):
            await sandbox.prepare([expecting(world, rows={"@files": [{"path": path}]})])


async def test_a_path_may_be_a_matcher(sandbox):
    task = expecting(tb.World(files=True), tb.insert("@files", path=regex(r"^reports/\w+\.csv$")))

    assert await found(sandbox, task, writing({"reports/a9.csv": b"x"})) == []
    assert await found(sandbox, task, writing({"reports/a9.txt": b"x"})) != []


async def test_odd_names_links_and_pipes_are_rows_and_nothing_is_followed(sandbox, uploads):
    def act(at):
        writing({os.fsdecode(b"\xff"): b"1", os.fsdecode(b"\xfe"): b"2", "a b\n'é": b"3"})(at)
        Path(at["files_path"], "out").symlink_to(uploads)
        os.mkfifo(Path(at["files_path"], "pipe"))

    assert {row["path"]: row["content"] for row in await rows(sandbox, tb.World(files=True), act)} == {
        "\\xff": "1",
        "\\xfe": "2",
        "a b\n'é": "3",
        "out": f"(a link to {uploads})",
        "pipe": "(a pipe, socket or device)",
    }


async def test_no_link_in_the_copy_leads_out_of_it(sandbox, uploads, caplog):
    (outside := uploads.with_name("outside.txt")).write_text("mine")
    for name, target in {"up": "../outside.txt", "whole": outside, "inner": uploads / "old/a.txt", "top": "."}.items():
        (uploads / name).symlink_to(target)
    made = await rows(sandbox, tb.World(files=uploads), writing(dict.fromkeys(["up", "whole", "inner", "top/b"], b"x")))

    assert sorted(row.get("path", "updated") for row in made) == ["b", "up", "updated", "whole"]
    assert (outside.read_text(), (uploads / "old/a.txt").read_text()) == ("mine", "one")
    assert len(caplog.records) == 2


async def test_a_folder_that_is_replaced_has_lost_its_files_and_is_removed(sandbox, uploads):
    paths = []

    def act(at):
        shutil.rmtree(path := Path(at["files_path"]))
        path.symlink_to(uploads)
        paths.append(path)

    assert await found(sandbox, expecting(tb.World(files=uploads)), act) == [("extra", "@files", None)] * 2
    assert not paths[0].parent.exists() and (uploads / "logo.png").exists()


async def test_files_can_be_ignored_by_pattern_or_altogether(sandbox):
    some, every = (expecting(tb.World(files=True, ignore=each)) for each in (["@files/logs", "@files/*.tmp"], "@files"))

    assert await found(sandbox, some, writing({"logs/a": b"", "x/b.tmp": b""})) == []
    assert await found(sandbox, some, writing({"logs.txt": b""})) == [("extra", "@files", None)]
    assert await found(sandbox, every, writing({"a": b""})) == []


async def test_too_many_files_fail_a_trial_and_stop_a_fixture(sandbox, uploads, monkeypatch):
    monkeypatch.setattr("thinkingbox.resources.files.tree.MOST_ROWS", 2)

    assert await found(sandbox, expecting(tb.World(files=True)), writing(dict.fromkeys("abc", b"")))
    with pytest.raises(tb.ThinkingBoxError, match="uploads, which has over 2 files"):
        await sandbox.prepare([expecting(tb.World(files=uploads))])


@pytest.mark.parametrize("name", ["{}", "in/{}.pdf"])
async def test_a_random_name_keeps_its_folder_and_extension(sandbox, name):
    world = tb.World(files=True)

    @world.tool
    def save(world, name: str):
        (path := world.files_path / name.format(secrets.token_hex())).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("Hi")

    task = tb.world_task(world, "Save it.", reference=[("save", {"name": name})])
    names = [name, name.replace("{}", "old/{}"), name.replace("{}", "{}.exe"), name + ".txt"]
    outcomes = [(await play(sandbox, task, ("save", {"name": each}))).outcome for each in names]

    assert outcomes == ["pass", "fail", "fail", "fail"]


async def test_a_change_of_permissions_is_graded_but_not_the_way_that_a_file_was_written(sandbox, uploads):
    def setting(name, mode, content=None):
        def act(at):
            writing({name: content} if content else {})(at)
            Path(at["files_path"], name).chmod(mode)

        return act

    world = tb.World(files=uploads)
    private = expecting(world, tb.update("@files", {"path": "logo.png"}, mode="600"))
    written = expecting(world, tb.insert("@files", path="b.txt"))

    assert await found(sandbox, private, setting("logo.png", 0o600)) == []
    assert await found(sandbox, private, setting("logo.png", 0o640)) == [("wrong", "@files", "mode")]
    assert len(await found(sandbox, expecting(world), setting("logo.png", 0o600))) == 1
    assert await found(sandbox, written, setting("b.txt", 0o600, b"two")) == []
    assert await found(sandbox, written, setting("b.txt", 0o777, b"two")) == [("wrong", "@files", "mode")]
