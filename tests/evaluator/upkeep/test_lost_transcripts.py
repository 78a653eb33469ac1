"""A run that was caught up from an export has its record, and no transcript."""

from tests.evaluator.upkeep.test_backup import back_up, restore


def test_what_needs_the_transcript_says_that_it_was_lost(world):
    world.add()
    backup, site = back_up(world), world.folder / "site"
    lost = world.run(world.repository()).expect(0).json["id"]
    world.evaluator("export", site).expect(0)
    restore(world, backup, "--export", site)
    world.evaluator("resume", "--catch-up", site).expect(0)
    assert "was lost" in world.evaluator("compare", lost, lost).expect(2).err
    opening = ("--nonce", "n" * 32, "--count", 1, "-o", world.folder / "opening.json")
    assert "was lost" in world.evaluator("open", lost, *opening).expect(2).err
