import pytest

from levbag.errors import BadUsage

PEOPLE = "ref,Churn,age,email,w\nr1,yes,30,a@x,2\nr2,no,40,b@x,0.5\n"
FLAGS = {"label": "Churn", "id": "ref", "weight": "w", "ignore": ["email"]}


@pytest.mark.parametrize(
    ("header", "label"),
    [("a,b,c", "3"), ("Target,b,c", "1"), ("class,label,c", "2"), ("a,b,id", "2")],
)
def test_the_label_has_a_usual_name_or_comes_last(read, header, label):
    assert read(f"{header}\n1,2,3\n").labels == [label]


def test_flags_give_columns_their_roles_and_ignored_ones_are_not_sent(read):
    file = read(PEOPLE, **FLAGS)
    assert file.objects[1] == {"id": "r2", "features": {"age": 40}, "label": "no", "weight": 0.5}
    assert file.events[1].weight == 0.5


def test_no_column_name_is_confused_with_the_envelope(read):
    content = "id,label,features,weight,a.b,a,ref,y\n1,2,3,4,5,6,r,yes\n"
    (event,) = read(content, label="y", id="ref").events
    assert (event.id, event.label, event.weight) == ("r", "yes", 1)
    assert event.features == {"id": 1, "label": 2, "features": 3, "weight": 4, "a.b": 5, "a": 6}


def test_events_are_shaped_for_the_config_that_is_lent(read):
    file = read(PEOPLE, {"label": "Churn", "id": "$key", "ignore": ["email", "w"]}, id="ref")
    assert file.objects[0] == {"features": {"age": 30}, "Churn": "yes"}
    assert (file.ids, file.labels) == (["r1", "r2"], ["yes", "no"])


def test_declared_types_override_what_the_sample_suggests(read):
    assert read("zip,y\n007,a\n", {"types": {"zip": "category"}}).features == [{"zip": "007"}]


def test_the_matching_config_finds_the_same_label_without_the_flags(read):
    flagged = read(PEOPLE, label="Churn", ignore=["email,ref"])
    assert read(PEOPLE, flagged.input.model_dump()).records == flagged.records


def test_a_file_that_has_only_the_configs_features_is_unlabeled(read):
    assert read("a,b\n1,2\n", {"features": {"a": "number", "b": "number"}}).labels == [None]


def test_a_last_column_of_quantities_is_not_taken_for_the_label(read):
    content = "y,price\n" + "".join(f"a,{n}.5\n" for n in range(50))
    with pytest.raises(BadUsage, match=r"'price'.*--label"):
        read(content)
    assert len(read(content, label="price").events) == 50


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"label": "Chrun"}, "--label names 'Chrun'.*did you mean 'Churn'"),
        ({"ignore": ["zzz"]}, "the columns are 'ref', 'Churn'"),
        ({"label": "age", "id": "age"}, "different columns"),
        ({"ignore": ["ref,Churn,age,email"]}, "no column is left"),
        ({"config": {"label": "outcome"}}, "input.label.*names 'outcome'"),
    ],
)
def test_a_mistake_in_the_roles_is_refused_with_the_cause(read, arguments, cause):
    with pytest.raises(BadUsage, match=cause):
        read(PEOPLE, **arguments)
