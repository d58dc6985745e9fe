"""The LAMA protocol as a batched, length-sorted PyTorch loop over the stock masked LM.

It shares no tokenising or ranking with ours, so the tests check against it too.
"""

import torch

from kgplm_jax.probing import candidates

STOP_WORDS = candidates.stop_words()

BATCH = 64


class PyTorchProbe:
    def __init__(self, model, source, stop_words=STOP_WORDS, vocabulary=None):
        self.model, self.tokenizer = model.eval(), source.tokenizer
        tokens = range(len(self.tokenizer))
        self.special = torch.isin(
            torch.tensor(tokens), torch.tensor(self.tokenizer.all_special_ids)
        )
        texts = [self.tokenizer.decode([token]).strip() for token in tokens]
        self.excluded = self.special | torch.tensor([text in stop_words for text in texts])
        if vocabulary is not None:
            listed = [ids[0] for word in vocabulary if len(ids := self._answer(word)) == 1]
            self.excluded |= ~torch.isin(torch.tensor(tokens), torch.tensor(listed))

    def _answer(self, word):
        return self.tokenizer.encode(" " + word, add_special_tokens=False)

    @torch.inference_mode()
    def ranks(self, facts):
        """For each fact, the rank of each token of its answer; 0 for one that does not compete."""
        tokenizer, examples, ranks = self.tokenizer, [], {}
        for fact in facts:
            answer = self._answer(fact.object)
            masks = tokenizer.mask_token * len(answer)
            text = fact.template.replace(" [Y]", "[Y]").replace("[Y]", masks)
            examples.append((tokenizer.encode(text.replace("[X]", fact.subject)), answer, fact))
        examples.sort(key=lambda example: len(example[0]))
        for start in range(0, len(examples), BATCH):
            texts, answers, batch = zip(*examples[start : start + BATCH], strict=True)
            inputs = tokenizer.pad({"input_ids": texts}, return_tensors="pt").to(self.model.device)
            logits = self.model(**inputs).logits[inputs["input_ids"] == tokenizer.mask_token_id]
            logits = logits[:, : len(tokenizer)]  # a model may have rows for no token
            parts = logits.cpu().split([len(answer) for answer in answers])
            for fact, answer, own in zip(batch, answers, parts, strict=True):
                excluded = self.excluded if len(answer) == 1 else self.special
                own = own.masked_fill(excluded, -torch.inf)
                ahead = (own > own[range(len(answer)), answer][:, None]).sum(1)
                ranks[fact] = torch.where(excluded[answer], 0, 1 + ahead).tolist()
        return ranks
