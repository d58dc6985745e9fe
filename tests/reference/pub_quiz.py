"""Scores from lm-pub-quiz, the library of BEAR's authors."""

import transformers
from lm_pub_quiz import Evaluator


def evaluator(name, **options):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    if tokenizer.mask_token:
        model = transformers.AutoModelForMaskedLM.from_pretrained(name)
        return Evaluator.from_model(model, model_type="MLM", tokenizer=tokenizer, **options)
    # The first GPT has no token for padding, and none for the start of a text.
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.unk_token
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    options |= {"model_type": "CLM", "tokenizer": tokenizer}
    options["ensure_bos_token_added"] = bool(tokenizer.bos_token)
    return Evaluator.from_model(model, **options)


def scores(evaluator, template, subject, answers, batch_size=32):
    return evaluator.score_answers(
        template=template, subject=subject, answers=answers, reduction="sum", batch_size=batch_size
    )
