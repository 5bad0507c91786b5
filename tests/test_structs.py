import copy
import dataclasses
import pickle

import pytest

from hist_bridge import structs
from hist_bridge.model import Address, Conversation, Edited, Kind, Message, RequestedPull, Searched
from hist_bridge.text import Text


def test_values_compare_by_class_and_fields_and_only_frozen_ones_hash():
    assert Edited("a.py") == Edited(path="a.py") != Edited("b.py")
    assert Searched() == Searched() != RequestedPull()
    assert len({Address("codex", "1"), Address("codex", "1"), Address("codex", "2")}) == 2
    with pytest.raises(TypeError, match="unhashable"):
        hash(Edited("a.py"))


def test_messages_compare_by_identity():
    text = Text("Go.")
    assert len({Message(Kind.PROMPT, text), Message(Kind.PROMPT, text)}) == 2


def test_a_default_list_is_not_shared_and_a_wrong_name_is_refused():
    first, second = Conversation("codex", "1", []), Conversation("codex", "2", [])
    first.notes.append("Damaged.")
    assert second.notes == []
    with pytest.raises(AttributeError):
        first.note = "Damaged."
    with pytest.raises(TypeError):
        Conversation("codex", "1", [], note="Damaged.")


@pytest.mark.parametrize("replace", [structs.replace, dataclasses.replace])
def test_replacing_makes_a_new_value_in_the_usual_way(replace):
    first = Conversation("codex", "1", [], branch="main")
    second = replace(first, name="Use postgres://app:hunter2hunter2@db/shop")
    assert (first.name, second.branch, "hunter2" in second.name) == (None, "main", False)


def test_it_is_a_dataclass_to_the_standard_library():
    address = Address("codex", "1")
    assert dataclasses.asdict(address) == {"source": "codex", "id": "1"}
    assert pickle.loads(pickle.dumps(address)) == copy.copy(address) == address
    assert repr(address) == "Address(source='codex', id='1')"
    fields = {field.name: field for field in dataclasses.fields(Conversation)}
    assert (fields["notes"].default_factory, fields["kept"].default, fields["secrets"].init) == (list, False, False)
