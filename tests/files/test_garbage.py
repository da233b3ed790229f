import gc

from thinkingbox.core.garbage import no_garbage_collection


def test_collection_stays_off_until_the_last_of_two_overlapping_pauses_ends():
    first, second = no_garbage_collection(), no_garbage_collection()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert not gc.isenabled()
    assert gc.isenabled()
