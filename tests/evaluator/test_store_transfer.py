import hashlib
import os

import pytest

from evaluator.store import Store
from evaluator.store.transfer import BadTransfer, receive_tree, send_tree
from tests.repos import write


@pytest.fixture
def sent(tmp_path):
    store = Store(tmp_path / "here")
    with store.staging() as folder:
        write(folder, {"a/b c": "text\n\n", "empty": "", "run": "#!/bin/sh", os.fsdecode(b"\xff\r"): "odd"})
        (folder / "run").chmod(0o755)
        (folder / "link").symlink_to("/no/such/place")
        tree = store.keep(folder)
    return tree, b"".join(send_tree(store, tree.key))


def test_a_tree_arrives_whole_however_it_is_cut_into_chunks(tmp_path, sent):
    tree, data = sent
    for size in (1, 7, len(data)):
        store = Store(tmp_path / str(size))
        copy = receive_tree(store, tree.key, (data[at : at + size] for at in range(0, len(data), size)))
        assert (copy.key, copy.dir_hash, list(store.problems())) == (tree.key, tree.dir_hash, [])


@pytest.mark.parametrize("spoil", [lambda d: d[:-1], lambda d: d[:-1] + b"!", lambda d: d[1:], lambda d: b""])
def test_a_tree_that_changed_on_the_way_is_refused(tmp_path, sent, spoil):
    tree, data = sent
    with pytest.raises(BadTransfer):
        receive_tree(Store(tmp_path / "there"), tree.key, [spoil(data)])


def test_a_listing_cannot_write_outside_its_tree(tmp_path):
    def receive(listing, content):
        receive_tree(
            Store(tmp_path / "there"), hashlib.sha256(listing).hexdigest(), [listing, b"\n", content]
        )

    outside = os.fsencode(write(tmp_path / "outside", {}))
    with pytest.raises(BadTransfer, match="outside"):
        receive(b"file 0 1 %s/x\n" % outside, b"x")
    with pytest.raises(FileExistsError):
        receive(b"link 0 %d a\nfile 0 1 a/x\n" % len(outside), outside + b"x")
    assert not os.listdir(outside)  # noqa: PTH208
