import numpy as np

from levbag.offline.checks.ids import IdCheck


def checked(ids):
    check = IdCheck(most_ids=500)
    for part in np.array_split(np.array(ids, object), 20):
        check.add(part)
    return check


def test_a_distant_repeat_is_found_in_bounded_memory():
    check = checked([*range(20_000), *map(str, range(20_000))])
    assert len(check) <= 500
    assert "about 50%" in check.warnings()[0]


def test_ids_that_all_differ_get_no_warning():
    assert checked([*range(20_000), None, None]).warnings() == []
