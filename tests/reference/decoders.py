"""Small random decoders in PyTorch, and their greedy continuations."""

import functools

import tokenizers
import torch
import transformers

from tests.reference.models import _save, small_tokenizer

SMOL, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
TEMPLATE = (
    "<|im_start|>system\nBe very glad.<|im_end|>\n{% for m in messages %}<|im_start|>"
    "{{ m['role'] }}\n{{ m['content'] }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_SIZES = {
    "hidden_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "intermediate_size": 40,
    "max_position_embeddings": 256,
}
_SCALED = {"rope_theta": 100.0, "factor": 4.0, "original_max_position_embeddings": 64}
_LLAMA3 = {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
VARIANTS = {
    "gpt2": ("gpt2", {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_inner": 24, "n_positions": 128}),
    "llama": ("llama", _SIZES | {"tie_word_embeddings": True}),
    "llama2": (
        "llama",
        _SIZES
        | {"num_key_value_heads": 6}
        | {"rope_parameters": {"rope_type": "linear", "rope_theta": 100.0, "factor": 2.0}},
    ),
    "llama3": ("llama", _SIZES | {"rope_parameters": _SCALED | _LLAMA3}),
    "qwen2": ("qwen2", _SIZES | {"rope_parameters": _SCALED | {"rope_type": "yarn"}}),
    "qwen3": ("qwen3", _SIZES | {"head_dim": 12, "num_key_value_heads": 1}),
}

_words = functools.cache(lambda: small_tokenizer(GPT2, 200).backend_tokenizer.to_str())


def save_tiny_decoder(folder, name):
    """`llama` and `qwen3` are chat models. The texts of `llama3` begin with a start token."""
    torch.manual_seed(0)
    backend = tokenizers.Tokenizer.from_str(_words())
    backend.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    start, is_chat = "<|endoftext|>", name in ("llama", "qwen3")
    if name == "llama3":
        ids = [(start, backend.token_to_id(start))]
        backend.post_processor = tokenizers.processors.TemplateProcessing(f"{start} $A", None, ids)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        bos_token=start,
        eos_token="<|im_end|>" if is_chat else start,
        pad_token=start,
        chat_template=TEMPLATE if is_chat else None,
    )
    model_type, settings = VARIANTS[name]
    ids = {f"{x}_token_id": getattr(tokenizer, f"{x}_token_id") for x in ("bos", "eos")}
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(tokenizer) + 3, initializer_range=0.2, **settings, **ids
    )
    _save(transformers.AutoModelForCausalLM.from_config(config), tokenizer, folder)
    if name == "qwen2":  # it always gets Qwen's own tokenizer class
        transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    return folder


def stock(name):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return model, transformers.AutoTokenizer.from_pretrained(name)


def generate(name, prompts, count, chat=False):
    """One prompt at a time."""
    (model, tokenizer), found = stock(name), []
    for prompt in prompts:
        turns = [{"role": "user", "content": prompt}]
        options = {"add_generation_prompt": True, "return_dict": True}
        given = tokenizer.apply_chat_template(turns, **options) if chat else tokenizer(prompt)
        ids = torch.tensor([given["input_ids"]])
        settings = {"attention_mask": torch.ones_like(ids), "max_new_tokens": count}
        new = model.generate(ids, do_sample=False, **settings)[0, ids.shape[1] :]
        found.append(tokenizer.decode(new, skip_special_tokens=True))
    return found
