from tests.world import evaluator, need_sandbox, verify


def test_the_demo_can_be_run_twice_and_trusts_nobody_on_the_users_behalf(tmp_path):
    need_sandbox()
    first = evaluator("demo", tmp_path).expect(0).out
    assert evaluator("demo", tmp_path).expect(0).out == first
    verify(tmp_path / "record.json").expect(3)


def test_the_demo_works_in_a_folder_whose_name_is_not_unicode(tmp_path):
    need_sandbox()
    assert "caf\\udce9" in evaluator("demo", tmp_path / "caf\udce9").expect(0).out


def test_the_demo_keeps_out_of_a_real_home(world):
    need_sandbox()
    assert "real evaluator" in evaluator("demo", world.folder).expect(2).err
    assert world.log_size == 0
