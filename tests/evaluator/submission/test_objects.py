"""Trees that git's own commands would not write, built here object by object."""

import hashlib

import pytest

from evaluator.errors import Refusal
from evaluator.submission import objects
from evaluator.submission.objects import GitObject, export, tree_of

FILE, LINK, FOLDER, SUBMODULE = b"100644", b"120000", b"40000", b"160000"


class Pile(dict):
    def add(self, kind, content):
        object_id = hashlib.sha1(b"%s %d\0%s" % (kind.encode(), len(content), content)).hexdigest()
        self[object_id] = kind, content
        return object_id

    def blob(self, content=b"x"):
        return self.add("blob", content)

    def tree(self, *rows):
        return self.add("tree", b"".join(b"%s %s\0%s" % (m, name, bytes.fromhex(i)) for m, name, i in rows))

    def __call__(self, object_id):
        kind, content = self[object_id]
        return GitObject(kind, len(content), iter([content]))


@pytest.fixture
def pile():
    return Pile()


@pytest.fixture
def refusal(pile, tmp_path):
    def attempt(tree):
        (tmp_path / "out").mkdir()
        with pytest.raises(Refusal) as caught:
            export(pile, tree, tmp_path / "out")
        assert [path.name for path in tmp_path.iterdir()] == ["out"]
        return str(caught.value)

    return attempt


def test_a_commits_own_objects_are_enough(pile, tmp_path):
    tree = pile.tree((FOLDER, b"a", pile.tree((b"100664", b"caf\xe9", pile.blob(b"old mode")))))
    commit = pile.add("commit", b"tree %s\nparent %s\n\nmessage" % (tree.encode(), b"1" * 40))
    export(pile, tree_of(pile, commit), tmp_path)
    assert (tmp_path / "a" / "caf\udce9").read_bytes() == b"old mode"


@pytest.mark.parametrize("name", [b"..", b".", b"", b".git", b".GiT", b"../x", b"a/b", b"a\nb", b"x" * 256])
def test_a_hostile_name_is_refused(pile, refusal, name):
    assert "Commit a tree without it" in refusal(
        pile.tree((FOLDER, name, pile.tree((FILE, b"x", pile.blob()))))
    )


def test_a_folder_cannot_be_written_through_a_link_of_the_same_name(pile, refusal):
    inner = pile.tree((FILE, b"planted", pile.blob()))
    assert "'a' is listed twice" in refusal(pile.tree((LINK, b"a", pile.blob(b"..")), (FOLDER, b"a", inner)))


@pytest.mark.parametrize("target", [b"", b"a\0b", b"x" * 5000], ids=["empty", "nul", "long"])
def test_an_impossible_link_is_refused(pile, refusal, target):
    refusal(pile.tree((LINK, b"a", pile.blob(target))))


@pytest.mark.parametrize("mode", [b"104755", b"020644", b"010644"])
def test_a_setuid_file_or_a_device_is_refused(pile, refusal, mode):
    assert "neither a file" in refusal(pile.tree((mode, b"a", pile.blob())))


def test_an_object_that_is_not_what_its_id_names_is_refused(pile, refusal):
    blob = pile.blob(b"honest")
    pile[blob] = "blob", b"forged"
    assert f"{blob} is damaged or forged" in refusal(pile.tree((FILE, b"a", blob)))


def test_a_blob_cannot_stand_for_a_tree(pile, refusal):
    assert "forged" in refusal(pile.tree((FOLDER, b"a", pile.blob(b""))))


def test_a_cut_off_tree_is_refused(pile, refusal):
    assert "damaged" in refusal(pile.add("tree", b"100644 a\0short"))


def test_a_few_objects_that_name_billions_of_files_write_nothing(pile, refusal, tmp_path):
    mode, bomb = FILE, pile.blob()
    for _ in range(6):
        mode, bomb = FOLDER, pile.tree(*((mode, b"%d" % n, bomb) for n in range(100)))
    assert "over 200,000 files" in refusal(bomb)
    assert list((tmp_path / "out").iterdir()) == []


def test_depth_is_limited(pile, refusal):
    tree = pile.tree((FILE, b"x", pile.blob()))
    for _ in range(objects.MAX_DEPTH):
        tree = pile.tree((FOLDER, b"d", tree))
    assert "over 64 levels deep" in refusal(tree)


def test_size_counts_every_use_of_a_blob(pile, tmp_path):
    blob = pile.blob(b"123456")
    with pytest.raises(objects.TooLarge, match="pass 10 bytes at 'b'"):
        export(pile, pile.tree((FILE, b"a", blob), (FILE, b"b", blob)), tmp_path, max_bytes=10)


def test_every_lfs_pointer_and_submodule_is_named_with_the_way_to_supply_weights(pile, refusal):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 12\n" % (b"a" * 64)
    message = refusal(
        pile.tree(
            (FILE, b"a.bin", pile.blob(pointer)),
            (FILE, b"notes.md", pile.blob(b"A pointer reads:\n" + pointer)),
            (
                FOLDER,
                b"vendor",
                pile.tree((SUBMODULE, b"lib", "1" * 40), (FILE, b"b.bin", pile.blob(pointer))),
            ),
        )
    )
    assert all(
        word in message for word in ("'a.bin'", "'vendor/b.bin'", "'vendor/lib'", "`hub`", "--model DIR")
    )
    assert "notes.md" not in message
