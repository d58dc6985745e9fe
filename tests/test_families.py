"""Every masked-LM job, from a tiny random ModernBERT and DistilBERT to an export that loads."""

import pytest
import safetensors.numpy
import transformers

import kgplm_jax
from benchmarks.lama_pytorch import PyTorchProbe
from data_prep.facts.files import typed_facts
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.probing.lama import LamaProbe
from tests.probing.test_lama import BORN, assert_agree
from tests.qa.test_job import save_questions
from tests.runs import exported_weights, logged, read

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["tiny_modernbert", "tiny_distilbert"])
def start(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def pretrained(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("family")
    corpus = kgplm_jax.build_corpus(
        kgplm_jax.SAMPLE_TEXT, folder / "corpus", tokenizer=start, length=48, validation_share=0
    )
    settings = {"train.steps": 20, "train.batch_size": 8, "train.learning_rate": 3e-3}
    settings |= {"model.name": start, "data.path": corpus, "train.log_every": 5, "mesh.fsdp": 2}
    kgplm_jax.run("kgplm_pipeline", folder / "run", settings)
    return folder / "run"


def load_whole(auto_class, workdir):
    model, problems = auto_class.from_pretrained(workdir / "export", output_loading_info=True)
    assert not any(problems.values())
    return model


def test_the_papers_pipeline_learns_and_its_export_is_probed_as_in_pytorch(pretrained):
    losses = logged(pretrained, "generator_loss")
    assert losses[-1] < losses[0]
    source = Pretrained.find(str(pretrained / "export"))
    facts = typed_facts({BORN: {"Ann": "Oslo", "Bo": "New York", "Ann Bo " * 9 + "Bo": "Lima"}})
    theirs = PyTorchProbe(load_whole(transformers.AutoModelForMaskedLM, pretrained), source)
    answers = LamaProbe(facts, source).answers(weights.load(source))
    assert_agree(answers, theirs.ranks(facts.distinct()), slack=1)


def test_the_export_checks_facts(pretrained):
    text, model = "Ann was born in Oslo.", kgplm_jax.load(pretrained / "export")
    words = model.check(text, method="discriminator").words
    assert [text[word.start : word.end] for word in words] == [*text[:-1].split(), "."]
    assert len({word.suspicion for word in words}) == len(words)


def test_teach_changes_only_the_mlps(start, tmp_path):
    settings = {"model.name": start, "data.path": kgplm_jax.SAMPLE_DOCUMENTS, "train.steps": 3}
    settings |= {"model.dtype": "float32", "probe.general": False, "probe.quiz": False}
    kgplm_jax.run("teach", tmp_path, settings | {"passages.fit_last_layer": True})
    before = safetensors.numpy.load_file(start / "model.safetensors")
    changed = {k for k, now in exported_weights(tmp_path).items() if (now != before[k]).any()}
    matrices = ".mlp.Wi.weight", ".mlp.Wo.weight", ".lin1.weight", ".lin2.weight"
    assert changed == {name for name in before if name.endswith(matrices)} != set()
    load_whole(transformers.AutoModelForMaskedLM, tmp_path)


def test_question_answering_learns_and_transformers_gives_the_same_answer(start, tmp_path):
    questions, run = save_questions(tmp_path / "cities.jsonl", 64), tmp_path / "run"
    settings = {"model.name": start, "data.path": questions, "data.eval_path": questions}
    settings |= {"reading.length": 40, "reading.question_length": 8, "train.batch_size": 8}
    settings |= {"train.steps": 40, "train.learning_rate": 1e-2}
    assert kgplm_jax.run("mrqa_single", run, settings)["cities"]["f1"] > 90

    stock = load_whole(transformers.AutoModelForQuestionAnswering, run)
    tokenizer = transformers.AutoTokenizer.from_pretrained(run / "export")
    context, answer = read(questions)[0]["context"], read(run / "predictions.json")["q0"]
    inputs = tokenizer("Where?", context, return_tensors="pt")
    place = inputs.token_to_chars(stock(**inputs).start_logits.argmax().item())
    assert context[slice(*place)].strip() == answer
    assert kgplm_jax.load(run / "export").answer("Where?", context) == answer
