"""Small PyTorch models, and KgPLM's loss in plain PyTorch."""

import json
import re
import string

import tokenizers
import torch
import transformers
from torch.nn import functional

import kgplm_jax

# Besides the demo's sample, the words that tests expect to be cut as the real tokenizer cuts them.
WORDS = """ Oslo Lima Rome Paris Cairo Nairobi Norway Ulaanbaatar New York 1941 the The Ann Bo Where
we sat and then they ran over a hill up negative positive very glad sorry cross cat dog yes
barked rained stayed mat why well he she near """
_ROLES = "pad", "cls", "sep"


def _text():
    facts = "".join(file.read_text() for file in kgplm_jax.SAMPLE_FACTS.rglob("*.jsonl"))
    return kgplm_jax.SAMPLE_TEXT.read_text() + WORDS + facts


def small_tokenizer(name, most_merges):
    """A real BPE with only its first merges and those that the tests' words need.

    The output layer is nearly all of a tiny model's work, so its vocabulary should be small too.
    """
    real = transformers.AutoTokenizer.from_pretrained(name)
    words = sorted(set(re.findall(r"\w+", _text())))
    needed = "\n".join({token for word in words for token in real.tokenize(f"{word} {word}")})
    model = json.loads(real.backend_tokenizer.to_str())["model"]
    merges = [
        (first, second)
        for rank, (first, second) in enumerate(model["merges"])
        if rank < most_merges or first + second in needed
    ]
    left_out = set(map("".join, model["merges"])) - set(map("".join, merges))
    tokens = [
        token for token in sorted(model["vocab"], key=model["vocab"].get) if token not in left_out
    ]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    # As in the real tokenizer, the mask takes in the space before it.
    mask = {"mask_token": real.added_tokens_decoder[real.mask_token_id]} if real.mask_token else {}
    return type(real)(vocab=vocabulary, merges=merges, **mask)


def save_tiny_roberta(folder, **sizes):
    """Biases and norms are random too, so that a weight in the wrong place shows."""
    torch.manual_seed(0)
    tokenizer = small_tokenizer("roberta-base", 200)
    settings = {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 48,
        "max_position_embeddings": 130,
        "type_vocab_size": 1,
        "layer_norm_eps": 1e-5,
        "initializer_range": 0.1,
    }
    model = transformers.RobertaForMaskedLM(transformers.RobertaConfig(**settings | sizes))
    return _save(model, tokenizer, folder)


def save_tiny_modernbert(folder, head=transformers.AutoModelForMaskedLM, **sizes):
    """A global, a local and a global block. A token sees four on each side in the local one."""
    torch.manual_seed(0)
    # The real tokenizer's pipeline, whose offsets include leading spaces, with a small vocabulary.
    real = transformers.AutoTokenizer.from_pretrained("answerdotai/ModernBERT-base")
    backend, roles = real.backend_tokenizer, real.special_tokens_map
    small = small_tokenizer("roberta-base", 200).backend_tokenizer
    own = tokenizers.Tokenizer(small.model)
    for step in "normalizer", "pre_tokenizer", "decoder":
        setattr(own, step, getattr(backend, step))
    own.add_special_tokens([real.added_tokens_decoder[n] for n in real.all_special_ids])
    own.post_processor = tokenizers.processors.TemplateProcessing(
        "[CLS] $A [SEP]",
        "[CLS] $A [SEP] $B [SEP]",
        [(name, own.token_to_id(name)) for name in ("[CLS]", "[SEP]")],
    )
    tokenizer = type(real)(tokenizer_object=own, model_input_names=real.model_input_names, **roles)
    settings = {
        "vocab_size": len(tokenizer) + 3,
        "hidden_size": 32,
        "num_hidden_layers": 3,
        "num_attention_heads": 2,
        "intermediate_size": 24,
        "max_position_embeddings": 256,
        "global_attn_every_n_layers": 2,
        "local_attention": 8,
        "initializer_range": 0.2,
        "bos_token_id": None,
        "eos_token_id": None,
    }
    ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in _ROLES}
    config = transformers.ModernBertConfig(**settings | ids | sizes)
    return _save(head.from_config(config), tokenizer, folder)


def save_tiny_distilbert(folder, head=transformers.AutoModelForMaskedLM, **sizes):
    """Its uncased vocabulary has single characters, and the tokens of the tests' words."""
    torch.manual_seed(0)
    real = transformers.AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased")
    characters = [mark + each for mark in ("", "##") for each in string.printable.strip().lower()]
    tokens = dict.fromkeys([*real.all_special_tokens, *characters, *real.tokenize(_text())])
    tokenizer = transformers.DistilBertTokenizer(vocab={t: n for n, t in enumerate(tokens)})
    settings = {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 48, "initializer_range": 0.1}
    config = transformers.DistilBertConfig(
        vocab_size=len(tokenizer), pad_token_id=tokenizer.pad_token_id, **settings | sizes
    )
    return _save(head.from_config(config), tokenizer, folder)


def save_tiny_bert_reader(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 24}
    config = transformers.BertConfig(
        vocab_size=28996, num_hidden_layers=1, initializer_range=0.3, **sizes
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained("bert-base-cased")
    return _save(transformers.BertForQuestionAnswering(config), tokenizer, folder)


def save_tiny_gpt(folder):
    torch.manual_seed(0)
    sizes = {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 64}
    tokenizer = small_tokenizer("openai-community/openai-gpt", 1000)
    config = transformers.OpenAIGPTConfig(vocab_size=len(tokenizer), initializer_range=0.1, **sizes)
    return _save(transformers.OpenAIGPTLMHeadModel(config), tokenizer, folder)


def _save(model, tokenizer, folder):
    with torch.no_grad():
        for weight in model.parameters():
            if weight.ndim == 1:
                weight += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def pieces(segments):
    """The (row, positions) of every article's piece in a batch."""
    for row, numbers in enumerate(segments):
        for number in numbers.unique():
            if number > 0:
                yield row, numbers == number


def kgplm_loss(model, head, tokens, segments, masked, is_masked, seen, special_ids):
    """Eq. 2 to 5, one piece at a time: no packing, no gathering, no batching."""
    generator, discriminator = [], []
    for row, piece in pieces(segments):
        original = tokens[row, piece]
        logits = model(masked[row, piece][None]).logits[0]
        losses = functional.cross_entropy(logits, original, reduction="none")
        generator.append(losses[is_masked[row, piece]])

        hidden = model.base_model(seen[row, piece][None]).last_hidden_state[0]
        inner = hidden @ head["discriminator.dense.weight"].T + head["discriminator.dense.bias"]
        logit = functional.gelu(inner) @ head["discriminator.out.weight"][0]
        replaced = torch.sigmoid(logit + head["discriminator.out.bias"])
        likelihood = torch.where(seen[row, piece] != original, replaced, 1 - replaced)
        discriminator.append(-likelihood.log()[~torch.isin(original, special_ids)])
    return torch.cat(generator).mean(), torch.cat(discriminator).mean()
