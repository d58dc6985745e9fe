"""Small PyTorch models, and KgPLM's loss in plain PyTorch."""

import torch
import transformers
from torch.nn import functional


def save_tiny_roberta(folder, **sizes):
    """Biases and norms are random too, so that a weight in the wrong place shows."""
    torch.manual_seed(0)
    settings = {
        "vocab_size": 50265,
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
    return _save(model, "roberta-base", folder)


def save_tiny_bert_reader(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 24}
    config = transformers.BertConfig(
        vocab_size=28996, num_hidden_layers=1, initializer_range=0.3, **sizes
    )
    return _save(transformers.BertForQuestionAnswering(config), "bert-base-cased", folder)


def save_tiny_gpt(folder):
    torch.manual_seed(0)
    sizes = {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 64}
    config = transformers.OpenAIGPTConfig(initializer_range=0.1, **sizes)
    return _save(transformers.OpenAIGPTLMHeadModel(config), "openai-community/openai-gpt", folder)


def _save(model, tokenizer, folder):
    with torch.no_grad():
        for weight in model.parameters():
            if weight.ndim == 1:
                weight += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(tokenizer).save_pretrained(folder)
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
