"""One value in two spellings: accents composed or not, and booleans as 0 and 1."""

import base64
import json
import random
import unicodedata

import numpy as np
import pytest

from levbag.codecs.decoder import Decoder
from levbag.config.input import InputConfig
from levbag.models.model_set import ModelSet
from levbag_core.learning.learner import Learner
from tests.codecs.test_batch_decoder import in_batches, one_by_one
from tests.support.pipeline import LocalPipeline

CONNECT = {"envelope": "connect"}


def decomposed(value):
    if isinstance(value, dict):
        return {decomposed(key): decomposed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(decomposed, value))
    return unicodedata.normalize("NFD", value) if isinstance(value, str) else value


def accented(count=300):
    draw = random.Random(1)
    for n in range(count):
        town = draw.choice(["Orléans", "Nîmes", "Besançon " * 9])
        yield {
            "région": town,
            "coût": draw.random(),
            "clé": f"é{n}",
            "mots": [town, "été"],
            "état": "fraudé" if town == "Nîmes" else "réglé",
        }


def mixed(events, first=10):
    return [decomposed(one) if n >= first and n % 2 else one for n, one in enumerate(events)]


def flags(spell, count=200, seed=0):
    draw = random.Random(seed)
    for _ in range(count):
        web = draw.random() < 0.5
        yield {"web": spell(web), "x": draw.random(), "label": spell(web ^ (draw.random() < 0.1))}


def reopened(pipeline, **changes):
    input = pipeline.input.model_copy(update=changes)
    learner = Learner.restore(pipeline.learner.export(), input.declared)
    return LocalPipeline(models=ModelSet(learner, input))


def learned_exactly(events, **config):
    """A model as release 0.1 would have stored it."""
    pipeline = LocalPipeline(**config)
    pipeline.models.match_spellings(exactly=True)
    pipeline.send(*events)
    return pipeline


def test_accents_are_one_in_classes_categories_tags_keys_and_field_names():
    def served(events):
        config = {"label": "état", "ignore": ["clé"], "types": {"mots": "tags"}}
        aggregates = {"town": {"by": "région", "over": ["1h"]}}
        return LocalPipeline(aggregates=aggregates, **config).send(*events)

    assert served(mixed(accented())) == served(accented())


@pytest.mark.parametrize("size", [1, 7])
def test_spellings_give_the_same_model_wherever_batches_are_cut(size):
    events = [decomposed(one) for one in accented(1)] + mixed(accented(60), first=0)
    whole, cut = (LocalPipeline(label="état", ignore=["clé"]) for _ in range(2))
    whole.send(*events)
    for start in range(0, len(events), size):
        cut.send(*events[start : start + size])
    assert cut.digest() == whole.digest()
    assert (len(whole.learner.classes), len(whole.learner.feature_types)) == (2, 4)


def test_the_fast_path_finds_the_configs_fields_in_either_spelling():
    decoder = Decoder(InputConfig(label="état", id="clé", types={"mots": "tags"}))
    for events in (mixed(accented(80), first=0), decomposed(list(accented(80)))):
        values, keys = [json.dumps(one).encode() for one in events], [None] * 80
        found = in_batches(decoder, values, keys, [40])
        assert found == list(one_by_one(decoder, values, keys))
        assert all(label for _, _, label, _ in found)


def test_the_configs_values_match_in_either_spelling():
    model = {"positive_class": decomposed("fraudé"), "flag_rate": 0.3}
    pipeline = LocalPipeline(model, label="état", ignore=["clé"], missing=[decomposed("réglé")])
    pipeline.send(*accented(30), {"coût": 1, "état": "ok"})
    learner = pipeline.learner
    assert (learner.classes, learner.positive_class()) == (["fraudé", "ok"], "fraudé")
    assert (learner.flagger.column(learner.classes), learner.warnings()) == (0, [])


def test_a_stored_model_with_both_accents_keeps_them_apart():
    events = [{"town": e["région"], "label": e["état"]} for e in accented()]
    stored = learned_exactly(mixed(events), model={"positive_class": "fraudé"})
    opened = reopened(stored)
    assert len(opened.learner.classes) == 4
    assert opened.send(*mixed(events)) == stored.send(*mixed(events))
    assert opened.digest() == stored.digest()


def test_a_stored_model_with_only_decomposed_accents_answers_both_as_it_did():
    events = [{"région": e["région"], "label": e["état"]} for e in accented()]
    stored = learned_exactly(decomposed(events))
    opened = reopened(stored, types={"région": "category"})
    assert opened.send(*mixed(events, 0)) == stored.send(*decomposed(events))


@pytest.mark.parametrize(("first", "then"), [(int, bool), (bool, int)])
@pytest.mark.parametrize("types", [{}, {"web": "category"}, {"web": "number"}], ids=str)
def test_in_an_envelope_booleans_and_bits_are_one(first, then, types):
    changed, steady = (LocalPipeline(types=types, **CONNECT) for _ in range(2))
    served = changed.send(*flags(first), *flags(then, seed=1))
    assert served == steady.send(*flags(first), *flags(first, seed=1))
    assert (changed.learner.learned, changed.learner.warnings()) == (400, [])
    assert len(changed.learner.classes) == 2


def test_the_positive_class_may_be_named_in_the_other_spelling():
    pipeline = LocalPipeline({"positive_class": "true"}, **CONNECT)
    pipeline.send(*flags(int))
    assert reopened(pipeline).learner.positive_class() == "1"


def test_a_stored_model_with_booleans_and_bits_keeps_its_four_classes():
    events, config = [*flags(int), *flags(bool)], {"types": {"web": "category"}, **CONNECT}
    stored = learned_exactly(events, **config)
    opened = reopened(stored)
    assert sorted(opened.learner.classes) == ["0", "1", "false", "true"]
    assert opened.send(*events) == stored.send(*events)


def test_the_first_releases_journal_is_replayed_with_its_spellings_apart():
    events, config = [*flags(int), *flags(bool)], {"types": {"web": "category"}, **CONNECT}
    stored, standby = learned_exactly(events, **config), LocalPipeline(**config)
    for result in stored.results:
        standby.models.relearn(result.learned, is_exact=True)
    assert standby.digest() == stored.digest()
    standby.send({"web": "Nîmes", "label": "é"}, {"label": decomposed("é")})
    assert len(standby.learner.classes) == 5


@pytest.mark.parametrize(
    ("events", "cure"),
    [
        ([{"label": 1}, {"label": True}], "set input.envelope"),
        ([{"__deleted": "true", "label": 1}], "set input.envelope to connect"),
        ([{"a": "__debezium_unavailable_value", "label": 1}], "set input.envelope to connect"),
    ],
)
def test_without_an_envelope_a_warning_names_it(events, cure):
    pipeline = LocalPipeline()
    pipeline.send(*events)
    (warning,) = pipeline.learner.warnings()
    assert cure in warning


def in_base64(number, size):
    return base64.b64encode(number.to_bytes(size, signed=True)).decode()


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_decimals_in_base64_get_a_warning_that_names_the_connectors_setting(size):
    cents = np.random.default_rng(0).integers(0, 2 ** (8 * size - 1), 100).tolist()
    pipeline = LocalPipeline(**CONNECT)
    pipeline.send(*({"amount": in_base64(n, size), "label": n % 2} for n in cents))
    (warning,) = pipeline.models.champion_warnings()
    assert "'amount'" in warning
    assert "decimal.handling.mode" in warning


def test_a_decimal_in_base64_in_a_numbers_place_is_refused_with_that_setting():
    (refusal,) = LocalPipeline(types={"amount": "number"}).send({"amount": "BOI="})
    assert "decimal.handling.mode" in refusal.detail


def test_words_codes_and_digests_are_not_taken_for_decimals():
    pipeline = LocalPipeline()
    pipeline.send(
        *(
            {"word": f"Vi{chr(97 + n % 26)}a", "code": f"AB{n:02}", "hash": in_base64(n, 16)}
            | {"label": n % 2}
            for n in range(50)
        )
    )
    assert pipeline.learner.warnings() == []
