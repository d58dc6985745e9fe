"""RoBERTa, XLM-R and CamemBERT: BERT, with positions that start after the padding token's id."""

import dataclasses

from kgplm_jax.huggingface.families import bert

FAMILY = bert.FAMILY._replace(
    model_types=("roberta", "xlm-roberta", "camembert"),
    prefix="roberta",
    architecture=lambda config: dataclasses.replace(
        bert.architecture(config), first_position=config.pad_token_id + 1
    ),
    names=bert.encoder_names("roberta")
    | {
        "lm_head.norm": "lm_head.layer_norm",
        "pooler": "classifier.dense",
        "classifier": "classifier.out_proj",
    },
    classifier_head=lambda config: bert.classifier_head(config)._replace(input_dropout=True),
)
