import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from data_prep.__main__ import main
from data_prep.common import lines, paths, tokenizer
from data_prep.common.errors import UserError
from data_prep.corpus import Corpus
from data_prep.corpus.stages import shards


def record(text, **types):
    """Each keyword is a name in the text and its own entity."""
    spans = [
        {"start": text.index(n), "end": text.index(n) + len(n), "entity": n, "types": types[n]}
        for n in types
    ]
    return {"text": text, "spans": spans}


def marked(piece):
    return [piece.text[span.start : span.end] for span in piece.spans]


SAMPLE = [
    record("😀 Zoë left Paris for <mask> [bold]</s>.", Zoë=["person"], Paris=["city"]),
    record("She saw London, then France.", London=["city"], France=["country"]),
]
MANY = [{"text": f"This is article number {number}."} for number in range(40)]


def test_show_json_gives_the_input_back(build, write, capsys):
    corpus = build("text", write("a.jsonl", SAMPLE))
    assert 50264 not in corpus.rows("train")[0].tokens  # <mask>
    capsys.readouterr()
    main(["show", str(corpus.path), "--json"])
    printed = capsys.readouterr().out
    assert [json.loads(line) for line in printed.splitlines()] == SAMPLE
    assert build("text", write("b.jsonl", printed)).fingerprint == corpus.fingerprint
    main(["show", str(corpus.path)])
    assert "[Zoë|person] left [Paris|city] for <mask> [bold]</s>." in capsys.readouterr().out


def test_real_sentences_stay_whole(build, real_data, pieces):
    file = real_data / "teach/sentences.jsonl"
    given = [json.loads(line) for line in file.read_text().splitlines()]
    found = pieces(build("text", file, "--length", 128))
    assert sorted((p.text, [s.entity for s in p.spans]) for p in found) == sorted(
        (each["text"], [s["entity"] for s in each["spans"]]) for each in given
    )


def test_classes(build, write):
    typed = record("Paris or London or Berlin or France", Paris=["city"], London=["port", "city"])
    typed["spans"] += record(typed["text"], Berlin=["city"], France=["country"])["spans"]
    untyped = record("So Rome and Oslo and cats", Rome=[], Oslo=[], cats=[])
    row = build("text", write("a.jsonl", [typed, untyped])).rows("train")[0]
    paris, london, berlin, france, rome, oslo, cats = row.span_classes[:7]
    assert paris == france == cats == -1  # No leading space; a type alone; lower case.
    assert 0 <= london == berlin != rome == oslo >= 0


def test_plain_text_with_names(build, write, pieces, tmp_path):
    write("in/a.txt", "\ufeffGout hurts.\r\nASA helps.\r\n \r\n\r\nNo gout.")
    names = write("in/names.txt", "Gout\nASA\n")
    found = pieces(build("text", tmp_path / "in", "--names", names))
    assert [(piece.text, marked(piece)) for piece in found] == [
        ("Gout hurts.\nASA helps.", ["Gout", "ASA"]),
        ("No gout.", []),
    ]


def test_a_name_is_found_across_a_wrapped_line(build, write, pieces):
    texts = ["The Supreme\nCourt sat.", "A  Supreme \r\n Court in New York.", "Supreme\n\nCourt"]
    file = write("a.jsonl", [{"text": text} for text in texts])
    found = pieces(build("text", file, "--names", write("n.txt", "Supreme Court\nNew  York")))
    assert [piece.text for piece in found] == texts
    assert list(map(marked, found)) == [["Supreme\nCourt"], ["Supreme \r\n Court", "New York"], []]


def test_long_text_is_cut_at_sentence_ends_and_between_characters(build, write, pieces):
    text = "Dr. A. Moe came home. He slept well there. " + "😀" * 9
    found = [piece.text for piece in pieces(build("text", write("a.txt", text), "--length", 13))]
    assert found[:2] == ["Dr. A. Moe came home.", " He slept well there."]
    assert "".join(found) == text


def test_spans_that_share_a_token_keep_the_first(build, write, report, pieces):
    given = [{"start": start, "end": start + 2} for start in (0, 2, 4, 8)]
    corpus = build("text", write("a.jsonl", [{"text": "America is", "spans": given}]))
    assert marked(pieces(corpus)[0]) == ["America", "is"]
    assert report(corpus)["dropped_spans"] == {"sharing_a_token": 2}


def test_a_span_longer_than_a_row_is_counted(build, write, report):
    file = write("a.jsonl", [{"text": "word " * 9, "spans": [{"start": 0, "end": 44}]}])
    corpus = build("text", file, "--length", 8)
    assert report(corpus)["dropped_spans"] == {"longer_than_a_row": 1}
    assert [len(array) for array in corpus.table()] == [1, 0, 1, 1, 0]


@pytest.mark.parametrize(
    ("name", "frame", "spans"),
    [
        ("bert-base-cased", ([101], [102]), ["Paris", "London"]),
        ("openai-community/openai-gpt", ([], []), ["paris", "london"]),
    ],
)
def test_other_tokenizers(build, write, pieces, name, frame, spans):
    sample = record("From Paris by 😀 to London", Paris=[], **{"😀": []}, London=[])
    corpus = build("text", write("a.jsonl", [sample]), "--tokenizer", name)
    (piece,) = pieces(corpus)
    assert (corpus.manifest.frame, marked(piece)) == (frame, spans)
    assert corpus.rows("train")[0].tokens[-1] == 0
    assert tokenizer.fingerprint(corpus.tokenizer()) == corpus.tokenizer_fingerprint


def test_a_fingerprint_is_of_the_vocabulary(roberta_fingerprint):
    copy = tokenizer.load("distilroberta-base")
    assert tokenizer.fingerprint(copy) == roberta_fingerprint
    copy.add_tokens(["Velmora"])
    assert tokenizer.fingerprint(copy) != roberta_fingerprint


def test_a_folder_without_tokenizer_files(write):
    with pytest.raises(UserError, match="save_pretrained"):
        tokenizer.load(write("model/config.json", '{"model_type": "roberta"}').parent)


@pytest.mark.parametrize(("share", "held_out"), [(0, 0), (1e-9, 1), (0.999999, 39)])
def test_validation_share(build, write, share, held_out):
    corpus = build("text", write("a.jsonl", MANY), "--validation-share", share)
    assert sum(row.segments.max() for row in corpus.rows("validation")) == held_out
    assert sum(row.segments.max() for row in corpus.rows("train")) == 40 - held_out


def test_the_split_does_not_depend_on_order(build, write):
    def held_out(records):
        file = write("a.jsonl", records)
        rows = build("text", file, "--length", 8, "--validation-share", 0.3).rows("validation")
        return {row.tokens.tobytes() for row in rows}

    assert held_out(MANY) == held_out(MANY[::-1]) != set()


def test_rows_are_read_across_shards_and_threads(build, write, monkeypatch, tmp_path):
    arguments = write("a.jsonl", MANY), "--length", 8, "--validation-share", 0
    whole = build("text", *arguments)
    monkeypatch.setattr(shards, "MIN_SHARD_TOKENS", 60)
    moved = Corpus(shutil.move(build("text", *arguments).path, tmp_path / "moved"))
    rows = pickle.loads(pickle.dumps(moved.rows("train")))
    with ThreadPoolExecutor(4) as pool:
        tokens = [row.tokens.tolist() for row in pool.map(rows.__getitem__, range(len(rows)))]
    assert tokens == [row.tokens.tolist() for row in whole.rows("train")]
    assert len(list(moved.path.glob("*-train.*"))) == 4
    with pytest.raises(IndexError):
        rows[40]


def spans(*pairs):
    return [{"text": "In Paris", "spans": [{"start": s, "end": e} for s, e in pairs]}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", " \n", "empty; add text"),
        ("a.txt", b"\xff\xfeA\0", "UTF-8"),
        ("a.txt", "x" * 101, "line 1: over 100 characters"),
        ("a.txt.gz", "Not gzip.", "whole"),
        ("a.pdf", "%PDF", "as PDF"),
        ("a.xml", "<a/>", "use `data_prep wikipedia`"),
        ("a.jsonl", '{"text": "A"}\n\n{"text": ', "line 3"),
        ("a.jsonl", [{"size": 3}], "no column of text among `size`"),
        ("a.jsonl", [{"text": "A"}, {"body": "B"}], "line 2: `text` is missing"),
        ("a.jsonl", [{"text": 3}], "line 1: `text` is not text"),
        ("a.jsonl", [{"text": " "}], "no article"),
        ("a.jsonl", spans((3, 9)), "line 1: the span 3-9 lies outside"),
        ("a.jsonl", spans((5, 3)), "line 1: the span 5-3 holds no text"),
        ("a.jsonl", spans((3, 8), (0, 4)), "line 1: the span 3-8 overlaps 0-4"),
    ],
)
def test_bad_input_is_named(build, write, tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(SystemExit, match=f"{name}.*{message}"):
        build("text", write(name, content), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("flag", ["--length=0", "--workers=x", "--validation-share=1"])
def test_a_bad_flag_is_named(build, capsys, flag):
    with pytest.raises(SystemExit, match="2"):
        build("text", "a.txt", flag)
    assert flag.split("=")[0] in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("out", ["gs://bucket/corpus", "s3://bucket/corpus"])
def test_a_bucket_is_no_place_to_build(build, write, capsys, tmp_path, monkeypatch, out):
    monkeypatch.chdir(tmp_path)
    file = write("a.txt", "Text.")
    with pytest.raises(SystemExit, match="2"):
        build("text", file, out=out)
    assert f"--out: '{out}' is not a local folder" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [file]


def test_nothing_is_overwritten_in_silence(build, write, tmp_path):
    file, out = write("a.jsonl", SAMPLE), tmp_path / "out"
    with pytest.raises(SystemExit, match="not a corpus"):
        build("text", file, "--overwrite", out=tmp_path)
    first = build("text", file, out=out)
    notes = write("out/notes.txt", "Mine.")
    with pytest.raises(SystemExit, match="--overwrite"):
        build("text", file, out=out)
    with pytest.raises(SystemExit, match="line 3"):
        build("text", write("bad.jsonl", [*SAMPLE, 1]), "--overwrite", out=out)
    assert Corpus(out).fingerprint == first.fingerprint
    assert build("text", notes, "--overwrite", out=out).fingerprint != first.fingerprint
    assert notes.exists()


def test_what_is_no_whole_corpus_is_refused(build, write, tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        Corpus(tmp_path / "none")
    with pytest.raises(UserError, match="not a corpus"):
        Corpus(tmp_path)
    folder = build("text", write("a.jsonl", SAMPLE)).path
    shard = next(folder.glob("*-train.*"))
    shard.write_bytes(bytes(len(shard.read_bytes())))
    with pytest.raises(UserError, match=r"damaged.*row 0"):
        Corpus(folder).rows("train")[0]
    shard.write_bytes(b"cut")
    with pytest.raises(UserError, match=r"damaged.*wrong size"):
        Corpus(folder)
    (folder / "corpus.json").write_text('{"format_version": 2}')
    with pytest.raises(UserError, match="format 2, newer"):
        Corpus(folder)


def test_paths(write, tmp_path):
    files = [write(name, "") for name in ("d/p2.TXT", "d/p10.txt", "d/sub/[a].txt")]
    write("d/.hidden.txt", "")
    write("d/other.png", "")
    assert paths.expand([tmp_path / "d", files[2]], [".txt"]) == files
    assert paths.expand(str(tmp_path / "d/p*"), [".txt"]) == files[:2]
    with pytest.raises(UserError, match="no such file"):
        paths.expand([tmp_path / "none*"], [".txt"])


def test_a_build_loads_no_framework(write, tmp_path):
    code = "import sys, data_prep.__main__ as m; m.main(sys.argv[1:]); print(*sys.modules)"
    command = [
        sys.executable,
        "-c",
        code,
        "text",
        write("a.jsonl", SAMPLE),
        "--out",
        tmp_path / "c",
    ]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "tensorflow_datasets" in loaded
    assert not loaded & {"jax", "grain", "torch", "tensorflow"}


def test_tfds_is_never_imported_by_a_background_thread(write, tmp_path):
    code = """if True:
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor

        threads = set()

        def note(event, arguments):
            if event == "import" and arguments[0].startswith("tensorflow_datasets"):
                threads.add(threading.current_thread().name)

        sys.addaudithook(note)
        if sys.argv[1] == "text":
            from data_prep.__main__ import main
            main(sys.argv[1:])
        else:
            from data_prep.corpus import Corpus
            ThreadPoolExecutor().submit(Corpus(sys.argv[1]).rows("train").record, 0).result()
        print(*threads)
    """
    out = tmp_path / "c"
    for arguments in (["text", write("a.jsonl", SAMPLE), "--out", out], [out]):
        printed = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True)
        assert printed.splitlines()[-1] == "MainThread"
