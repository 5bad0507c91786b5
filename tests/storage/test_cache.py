from hist_bridge.storage.cache import Cache


def test_a_value_is_made_again_when_its_stamp_changes():
    cache = Cache(2)
    assert [cache.get("a", lambda: 1, "x"), cache.get("a", lambda: 2, "x"), cache.get("a", lambda: 3, "y")] == [1, 1, 3]


def test_the_one_used_longest_ago_makes_room():
    cache = Cache(2)
    for key in "abac":
        cache.get(key, lambda: "old")
    assert [cache.get(key, lambda: "new") for key in "ab"] == ["old", "new"]


def test_the_newest_stays_whatever_it_weighs_and_a_taken_one_is_gone():
    cache = Cache(9, weight=10)
    cache.put("light", 1, weight=1)
    cache.put("heavy", 2, weight=99)
    assert [cache.take(key) for key in ("other", "light", "heavy", "heavy")] == [None, None, 2, None]
