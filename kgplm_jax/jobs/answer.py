"""A fine-tuned model answers files of questions, which are scored if they have answers."""

from kgplm_jax.config import Answer, required
from kgplm_jax.data import qa_sets
from kgplm_jax.data.windows import Frame, trained_reading
from kgplm_jax.evaluation import answer_sheets, printing
from kgplm_jax.evaluation.answer_sheets import Sheet
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.workdir import Results, Workdir, write_json


def run(config: Answer, workdir: Workdir) -> Results:
    path = required(config.data.path, "data.path", "QUESTIONS")
    source = Pretrained.find(required(config.model.name, "model.name", "RUN/export"))
    source.require_answer_head()
    frame, reading = Frame.of(source.tokenizer), trained_reading(source, config.reading)
    source.check_length(reading.length, "reading.length")
    frame.check(reading)
    sets = qa_sets.read_sets(path, source.tokenizer)
    with workdir.claim(config, qa_sets.fingerprint(sets)):
        from kgplm_jax import huggingface
        from kgplm_jax.evaluation import answers, passes
        from kgplm_jax.models.heads import Reader

        model, mesh = passes.on_all_devices(huggingface.load(source, kind=Reader))
        read = answers.reading_with(model, reading.length, mesh)
        sheets = [Sheet(each, answers.find(read, each, frame, reading, "Reading")) for each in sets]
        results, faults = answer_sheets.results(sheets), {each.name: each.faults for each in sets}
        answer_sheets.save(sheets, workdir)
        printing.write_skips(workdir, faults)
        write_json(workdir.results, results)
    printing.print_scores(results)
    for line in printing.describe_skips(faults, "Faults"):
        print(line)
    print(f"The answers are in {workdir.home}")
    return results
