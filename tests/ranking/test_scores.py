"""The likelihood of statements, against lm-pub-quiz and against plain PyTorch."""

import json
import random

import numpy as np
import pytest
import torch
import transformers

import kgplm_jax
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import log_probabilities, prefix_tree
from kgplm_jax.ranking import files
from kgplm_jax.ranking.rank import RankProbe
from tests.ranking.data import ANSWERS, FACTS, TEMPLATES, save_bear
from tests.reference import decoders, pub_quiz


@pytest.mark.parametrize(
    "family", ["tiny_model", "tiny_bert", "tiny_modernbert", "tiny_gpt", "tiny_llama"]
)
def test_scores_are_those_of_lm_pub_quiz(family, request, tmp_path):
    name, folder = request.getfixturevalue(family), save_bear(tmp_path / "BEAR")
    model = kgplm_jax.load(name)
    for score in ("statement", "answer"):
        evaluator = pub_quiz.evaluator(name, conditional_score=score == "answer")
        lines = model.rank(folder, score=score).predictions
        assert [(x["subject"], x["template"]) for x in lines] == [
            (s, n) for s, _ in FACTS for n in range(3)
        ]
        for line in lines:
            theirs = pub_quiz.scores(
                evaluator, TEMPLATES[line["template"]], line["subject"], ANSWERS
            )
            assert line["scores"] == pytest.approx(theirs, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["roberta-base", "bert-base-cased", "openai-community/openai-gpt", decoders.SMOL]
)
def test_real_models_on_a_slice_of_bear(name, real_data):
    folder, source = real_data / "bear/BEAR", Pretrained.find(name, kind=None)
    relations = json.loads((folder / "metadata_relations.json").read_text())
    questions = files.read_questions(folder, None, False).sampled(3, 0)
    facts = [each._replace(answers=each.answers[:2]) for each in questions.sets["BEAR"]]
    prompts = [("BEAR", fact, number) for number, fact in enumerate(facts)]
    model, evaluator = log_probabilities.language_model(source), pub_quiz.evaluator(name)
    found = RankProbe(questions, source, "statement").scores(model, prompts)
    for (_, fact, number), ours in zip(prompts, found, strict=True):
        template = relations[fact.relation]["templates"][number]
        assert ours == pytest.approx(
            pub_quiz.scores(evaluator, template, fact.subject, fact.answers), abs=1e-3
        )


def test_the_span_score_is_a_mean_under_one_mask_for_each_token(tiny_model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_model)
    model = transformers.AutoModelForMaskedLM.from_pretrained(tiny_model)
    answers, expected = ["Oslo", "New York", "Ulaanbaatar", "<mask>"], []
    for answer in answers:
        ids = tokenizer.encode(f" {answer}", add_special_tokens=False, split_special_tokens=True)
        text = tokenizer(f"Ann is in{'<mask>' * len(ids)} now.", return_tensors="pt")
        logits = model(**text).logits[text.input_ids == tokenizer.mask_token_id]
        expected.append(-torch.nn.functional.cross_entropy(logits, torch.tensor(ids)).item())
    report = kgplm_jax.load(tiny_model).rank(
        [("Ann is in [MASK] now.", "Oslo")], answers=answers, score="span"
    )
    assert report.predictions[0]["scores"] == pytest.approx(expected, abs=1e-4)


def test_a_tree_of_prefixes_gives_each_text_its_own_state(tiny_gpt):
    draws = random.Random(0)
    texts = [tuple(draws.choices(range(3), k=draws.randint(1, 20))) for _ in range(80)]
    model = log_probabilities.language_model(Pretrained.find(str(tiny_gpt), kind=None))
    assert len(prefix_tree.plant(texts)[0].tokens) > 1
    theirs = transformers.AutoModel.from_pretrained(tiny_gpt).requires_grad_(False)
    expected = [theirs(torch.tensor([text])).last_hidden_state[0, -1] for text in texts]
    np.testing.assert_allclose(prefix_tree.last_states(model, texts), expected, atol=1e-4)
