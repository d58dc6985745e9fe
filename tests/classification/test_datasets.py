import gzip
import json

import ftfy
import msgspec
import pytest

from data_prep.common.errors import UserError
from kgplm_jax.classification.datasets import Example, fingerprint, read_sets, read_training
from kgplm_jax.classification.labels import MAX_CLASSES
from kgplm_jax.classification.predictions import scores
from kgplm_jax.classification.settings import TaskData
from kgplm_jax.classification.tasks import TASKS, TaskSpec, spec_of


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        data = content.encode()
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return str(path)

    return write


def task(name, **keys):
    return spec_of(TaskData(task=name, **keys))


def labels(examples):
    return [item.label for item in examples.items]


@pytest.mark.parametrize(
    ("name", "training", "dev", "columns"),
    [
        ("SST-2", 8000, 872, slice(0, 1)),
        ("CoLA", 8551, 1043, slice(3, 4)),
        ("RTE", 2490, 277, slice(1, 3)),
        ("STS-B", 5749, 1500, slice(7, 9)),
    ],
)
def test_glue_is_read_whole_with_its_quotation_marks(real_data, name, training, dev, columns):
    folder = real_data / "glue" / name
    spec, examples = read_training(str(folder), task(name))
    (scored,) = read_sets(str(folder), spec)
    assert spec == task(name)
    assert (len(examples.items), scored.name, len(scored.items)) == (training, "dev", dev)
    rows = (folder / "train.tsv").read_text("utf-8").rstrip("\n").split("\n")[-training:]
    assert [item.texts for item in examples.items] == [
        tuple(ftfy.fix_text(cell).strip() for cell in row.replace("\xa0", " ").split("\t")[columns])
        for row in rows
    ]


def test_race_has_a_set_for_each_level(real_data):
    high, middle = read_sets(str(real_data / "race"), TASKS["race"])
    assert (high.name, len(high.items), middle.name, len(middle.items)) == ("high", 6, "middle", 11)
    example = next(item for item in middle.items if item.id == "middle73.txt:1")
    assert example.texts[1] == "Where can we find this piece of writing?"
    assert example.choices[example.label] == "In a travel magazine."
    assert len(read_training(str(real_data / "race"), TASKS["race"])[1].items) == 22
    both = read_sets(str(real_data / "race/[dt]e*"), TASKS["race"])
    assert [each.name for each in both] == ["dev-high", "dev-middle", "test-high", "test-middle"]


MNLI = "index\tpairID\tsentence1\tsentence2\tlabel1\tgold_label\n"
MNLI += "7\tx\ta\tb\tneutral\tneutral\n8\ty\tc\td\tneutral\t-\n9\tz\tc\t\tneutral\tneutral\n"
MRPC = "\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n1\t5\t6\ta\tb\n"
QQP = "id\tqid1\tqid2\tquestion1\tquestion2\tis_duplicate\n"
QQP += '7\t1\t2\ta\tb\t0\n8\t3\t4\t"cut\n"\tshort\t1\n9\t5\t6\t"Bare" marks\t\t1\n'
STORY = "InputStoryid,InputSentence1,InputSentence2,InputSentence3,InputSentence4,"
STORY += "RandomFifthSentenceQuiz1,RandomFifthSentenceQuiz2,AnswerRightEnding\ns,A.,B.,C.,D.,x,y,1"
AB = ("a", "b")


@pytest.mark.parametrize(
    ("name", "content", "example", "skipped"),
    [
        ("mnli", MNLI, ("7", AB, (), 2), {"no agreed label": 1, "empty text": 1}),
        ("qnli", "index\tquestion\tsentence\tlabel\n0\ta\tb\tnot_entailment", ("0", AB, (), 1), {}),
        ("mrpc", MRPC, ("1", AB, (), 1), {}),
        ("qqp", QQP, ("7", AB, (), 0), {"row cut short": 2, "empty text": 1}),
        ("story_cloze", STORY, ("s", ("A. B. C. D.", ""), ("x", "y"), 0), {}),
        ("cola", "index\tsentence\n0\ta\n", ("0", ("a",), (), None), {}),
        ("cola", "gj04\t0\t*\ta\n", ("1", ("a",), (), 0), {}),
        ("sst2", "sentence,label\nit’s\xa0&amp; é,Positive", ("1", ("it's & é",), (), 1), {}),
    ],
    ids=range(8),
)
def test_released_layouts(save, name, content, example, skipped):
    (examples,) = read_sets(save("dev.tsv", content), TASKS[name])
    assert (examples.items, examples.skipped) == ([example], skipped)


def test_a_folder_means_its_split(save, tmp_path):
    for name in ("train.tsv", "dev_matched.tsv", "dev_mismatched.tsv.gz", "test_matched.tsv"):
        save(name, MNLI)
    for name in ("dev_ids.tsv", "README.txt", "devices.csv", "original/train.tsv"):
        save(name, "1\t2\n")
    assert len(read_training(str(tmp_path), TASKS["mnli"])[1].items) == 1
    sets = read_sets(str(tmp_path), TASKS["mnli"])
    assert [each.name for each in sets] == ["dev_matched", "dev_mismatched"]


def test_a_folders_training_files_are_never_scored(save, tmp_path, capsys):
    for name in ("reviews-train.csv", "test.csv", "mean.csv"):
        save(name, "sentence,label\na,1\n")
    assert [each.name for each in read_sets(str(tmp_path), TASKS["sst2"])] == ["mean-2", "test"]
    assert "reading `mean.csv`, `test.csv`" in capsys.readouterr().err


def test_sets_have_safe_names_of_their_own(save, tmp_path):
    for name in ("a/x.csv", "b/x.csv", "b/x.tsv", "my set: v1.2.csv"):
        save(name, "sentence,label\na,1\n")
    names = [each.name for each in read_sets(str(tmp_path), TASKS["sst2"])]
    assert names == ["a-x", "b-x", "b-x-2", "my_set_v1.2"]


TEXTS = ['Good, "really"', "Two\nlines", "Dull"]
CSV = 'text,label\n"Good, ""really""",1\n"Two\nlines",1\nDull,0\n'
TSV = 'text\tlabel\n"Good, ""really"""\t1\n"Two\nlines"\t1\nDull\t0\n'
RECORDS = [{"text": text, "label": int(text != "Dull")} for text in TEXTS]


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("a.csv", CSV),
        ("a.csv.gz", CSV),
        ("a.tsv", TSV),
        ("a.txt", TSV),
        ("a.csv", "\ufeffsep=;\n" + TSV.replace("\t", ";").replace("\n", "\r\n")),
        ("a.csv", "Text,\n,\n" + CSV.replace("text,label", '"Text", LABEL ') + ",\n\n"),
        ("a.csv", CSV.replace(",1", ",1.0").replace(",0", ',"0,0"')),
        ("a.csv", CSV.replace("Dull", "text,label\nDull")),
        ("a.jsonl", RECORDS),
        ("a.json", json.dumps(RECORDS, indent=1)),
        ("a.txt", [{"Label": f"{each['label']}.0", "TEXT": each["text"]} for each in RECORDS]),
    ],
    ids=range(11),
)
def test_every_form_of_a_table_reads_the_same(save, file, content):
    spec, examples = read_training(save(file, content), task("classification"))
    assert (spec.classes, spec.outputs, examples.skipped) == (("0", "1"), 2, {})
    assert examples.items == [
        Example(str(number), (each["text"],), (), each["label"])
        for number, each in enumerate(RECORDS, 1)
    ]


def test_bare_quotation_marks_between_tabs_do_not_join_rows(save):
    path = save("a.tsv", 'sentence\tlabel\n"Open\t1\nshut"\t0\n"Whole"\t1\n')
    (examples,) = read_sets(path, TASKS["sst2"])
    assert [item.texts[0] for item in examples.items] == ['"Open', 'shut"', '"Whole"']


@pytest.mark.parametrize(
    ("written", "classes", "indices"),
    [
        ("spam;Not Spam;not_spam;not_spam;SPAM.", ("not_spam", "spam"), [1, 0, 0, 0, 1]),
        ("10;2;-1;1", ("-1", "1", "2", "10"), [3, 2, 0, 1]),
        ("+;-;", ("+", "-"), [0, 1]),
    ],
)
def test_classes_are_learnt_in_order(save, written, classes, indices):
    content = "body,kind\n" + "".join(f"a,{label}\n" for label in written.split(";"))
    own = task("classification", columns=("Body",), label="kind")
    spec, examples = read_training(save("a.csv", content), own)
    assert (spec.classes, labels(examples)) == (classes, indices)


def test_a_similarity_is_graded_unless_it_is_yes_or_no(save):
    table = "text_a;text_b;score\na;b;4,750\nc;d;1\n"
    spec, examples = read_training(save("a.csv", table), task("similarity"))
    assert (spec.graded, spec.outputs, spec.metrics) == (True, 1, ("pearson", "spearman"))
    assert labels(examples) == [4.75, 1.0]
    spec, _ = read_training(save("b.csv", table.replace("4,750", "0,0")), task("similarity"))
    assert (spec.graded, spec.classes) == (False, ("0", "1"))
    assert read_training(
        save("c.csv", "text1,text2,score\na,b,0\na,c,1\na,d,5"), task("similarity")
    )[0].graded


QUIZ = "question,option1,option2,option3,answer\nQ,red,blue,green,{}\nR,cat,dog,,{}\n"


@pytest.mark.parametrize(
    "written", [("C", "a"), ("Option 3", "option1"), ("Green", "cat"), (2, 0), ("3.0", 1)]
)
def test_every_way_to_name_the_right_choice(save, written):
    _, examples = read_training(save("a.csv", QUIZ.format(*written)), task("multiple_choice"))
    assert examples.items == [
        ("1", ("Q", ""), ("red", "blue", "green"), 2),
        ("2", ("R", ""), ("cat", "dog"), 0),
    ]


def test_choices_as_a_list(save):
    record = {"id": "q", "context": "C", "question": "Q", "choices": ["x", 5], "label": "B"}
    (examples,) = read_sets(save("a.jsonl", [record]), task("multiple_choice"))
    assert examples.items == [("q", ("C", "Q"), ("x", "5"), 1)]


MANY = "text,label\n" + "".join(f"a,{number}\n" for number in range(MAX_CLASSES + 1))
SUMS = "question,A,B,answer\n1+1,2,1,2\n0+1,2,1,1\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("sst2", 'sentence,label\n"a\nb",1\nc,2\n', "line 4: unknown label `2`.*`0`, `1`"),
        ("sst2", "Title\nbody,label\na,1\n", "line 2: there is no `sentence`.*`body`.*columns"),
        ("sst2", "sentence\na\n", "line 1: there is no `label`"),
        ("sst2", "sentence,label\na,\n", "`label` is empty"),
        ("sst2", "sentence,label\na\nb,1\n", "line 2: `label` is missing"),
        ("sst2", "sentence,label\na, b,1\n", "line 2: more cells"),
        ("sst2", 'sentence,label\n"a,1\nb,0\n', "line 2: a quotation mark is never closed"),
        ("sst2", "sentence,label,Label\na,1,0\n", "several columns are headed `label`"),
        ("sst2", "sentence,label\n", "no example"),
        ("sst2", "sentence,label\n,1\n", "no example .empty text: 1"),
        ("sst2", "\n", "is empty"),
        ("sst2", [{"sentence": "a", "label": 1}, {"label": 0}], "line 2: `sentence` is missing"),
        ("sst2", [{"sentence": "a", "label": [0, 1]}], "line 1: `label` holds several"),
        ("stsb", "sentence1,sentence2,score\na,b,inf\n", "line 2: unknown label `inf`"),
        ("classification", "body;kind\na;x\n", "`body`, `kind`.*data.columns"),
        ("classification", "text,sentence,label\na,b,x\n", "not clear where the texts"),
        ("classification", "text,class,category\na,x,y\n", "not clear where the labels"),
        ("classification", "text,label\na,x\nb,X\n", "2 to 1,000 classes"),
        ("classification", MANY, "and 981 more"),
        ("multiple_choice", QUIZ.format(2, 1), "numbers from 0 or numbers from 1"),
        ("multiple_choice", QUIZ.format("A", "C"), "line 3: unknown label `C`"),
        ("multiple_choice", SUMS, "numbers from 1 or the answers' texts"),
        ("multiple_choice", "story,x,y,answer\nQ,a,b,A\n", "data.choices"),
        ("multiple_choice", "body,question,A,B,answer\nC,Q,a,b,A\n", "data.columns"),
        ("race", [{"article": "a", "questions": ["q"], "options": []}], "line 1: give `options`"),
    ],
    ids=range(25),
)
def test_a_bad_file_is_named(save, name, content, message):
    with pytest.raises(UserError, match=f"a.csv.*{message}"):
        read_training(save("a.csv", content), task(name))


def test_labels_under_another_heading_are_not_passed_over(save):
    with pytest.raises(UserError, match=r"no `label`.*`lable`"):
        read_sets(save("a.csv", "sentence,lable\na,1\n"), TASKS["sst2"])
    with pytest.raises(UserError, match=r"no `gold_label`.*data\.label"):
        read_sets(save("a.csv", "sentence1,sentence2,label\na,b,neutral\n"), TASKS["mnli"])


def test_a_trained_task_keeps_its_classes(save):
    path = save("a.csv", "text,label\na,good\nb,bad\n")
    with pytest.raises(UserError, match="only fine-tuning"):
        read_sets(path, task("classification"))
    trained, _ = read_training(path, task("classification"))
    trained = msgspec.json.decode(msgspec.json.encode(trained), type=TaskSpec)
    spec = spec_of(TaskData(columns=("body",)), trained)
    assert labels(*read_sets(save("b.csv", "body,label\na,Good\n"), spec)) == [1]
    assert labels(*read_sets(save("c.csv", "body\na\n"), spec)) == [None]
    assert spec_of(TaskData(task="entailment"), TASKS["rte"]) == TASKS["rte"]
    with pytest.raises(UserError, match="fine-tuned for classification"):
        spec_of(TaskData(task="sst2"), trained)


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("", {}, "data.task is not set"),
        ("story_close", {}, "Did you mean story_cloze"),
        ("rte", {"columns": ("a",)}, "premise and the hypothesis"),
        ("sst2", {"choices": ("a", "b")}, "no answers to choose from"),
        ("classification", {"columns": ("a",), "label": "A"}, "twice"),
    ],
)
def test_bad_settings_are_named(name, keys, message):
    with pytest.raises(UserError, match=message):
        task(name, **keys)


def test_the_fingerprint_follows_the_content(save):
    def of(file, content):
        return fingerprint(read_training(save(file, content), task("classification"))[1])

    assert of("a.csv", CSV) == of("b.jsonl", RECORDS) != of("c.csv", CSV.replace("Dull", "Dim"))


def test_scores():
    truth, guesses = [1, 1, 1, 0], [1, 1, 0, 0]
    assert scores(TASKS["mrpc"], truth, guesses) == pytest.approx({"f1": 80, "accuracy": 75})
    assert scores(TASKS["cola"], truth, guesses)["matthews"] == pytest.approx(100 / 3**0.5)
    assert scores(task("classification"), truth, guesses)["macro_f1"] == pytest.approx(220 / 3)
    graded = scores(TASKS["stsb"], [0, 1, 2], [0, 1, 5])
    assert graded == pytest.approx({"pearson": 500 / 28**0.5, "spearman": 100})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("guesses", [[1.0, 1.0], [float("nan"), 1.0], [1.0]])
def test_an_undefined_correlation_is_zero(guesses):
    truth = [0.5, 2.0][: len(guesses)]
    assert scores(TASKS["stsb"], truth, guesses) == {"pearson": 0, "spearman": 0}
