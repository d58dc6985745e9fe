"""Published results with their printed digits, most from He et al. 2020 (KgPLM).

The marks come from the KgPLM paper: † is quoted from another paper, ‡ is their re-implementation.
"""

from collections.abc import Sequence
from typing import NamedTuple

Figures = dict[str, dict[str, str]]  # by model, then by set or metric; missing values are left out


def _figures(keys: Sequence[str], rows: dict[str, str]) -> Figures:
    return {
        model: {name: each for name, each in zip(keys, row.split(), strict=True) if each != "-"}
        for model, row in rows.items()
    }


# Table 2.
LAMA_FACTS = {
    "Google-RE": 4618,
    "T-REx": 29521,
    "UHN-Google-RE": 4102,
    "UHN-T-REx": 23220,
    "Google-RE*": 909,
    "T-REx*": 4514,
    "UHN-Google-RE*": 829,
    "UHN-T-REx*": 3886,
}

# Table 3: P@1.
LAMA = _figures(
    list(LAMA_FACTS),
    {
        "RoBERTa-large†": "4.8 27.1 2.5 20.1 - - - -",
        "K-Adapter†": "7.0 29.1 3.7 23.0 - - - -",
        "RoBERTa-large": "4.8 28.1 2.5 21.1 0.4 8.8 0.4 2.1",
        "RoBERTa-base": "5.3 21.7 2.2 14.5 0.1 5.2 0.1 0.7",
        "WKLM‡": "6.0 22.5 3.0 16.6 0.0 1.3 0.0 0.2",
        "KgPLM_T": "10.5 31.1 5.0 22.7 6.1 18.5 2.7 9.0",
        "KgPLM_P": "9.2 27.9 4.9 20.4 5.7 15.8 2.7 7.5",
    },
)

# Table 4: the number of questions in each dev set.
MRQA_QUESTIONS = {
    "SQuAD": 10507,
    "NewsQA": 4212,
    "TriviaQA": 7785,
    "SearchQA": 16980,
    "HotpotQA": 5901,
    "NaturalQA": 12836,
}
SQUAD2_QUESTIONS = 11873  # counted in dev-v2.0.json; the paper does not give it

SINGLE_SETS = ("NewsQA", "TriviaQA", "SearchQA", "HotpotQA", "NaturalQA")
AVERAGE = "Avg."

# Table 5. The last five rows of SINGLE_F1 are from Tables 7 and 8, which give only F1.
SINGLE_EM = _figures(
    (*SINGLE_SETS, AVERAGE),
    {
        "SpanBERT-base": "56.27 74.93 77.99 64.78 69.07 68.61",
        "RoBERTa-base": "57.06 73.80 78.56 63.97 68.46 68.37",
        "WKLM‡": "57.16 74.93 78.73 63.83 69.35 68.80",
        "KgPLM_T (5 epochs)": "57.11 74.93 79.07 64.61 69.88 69.12",
        "KgPLM_P (5 epochs)": "57.30 75.37 79.02 64.20 69.87 69.15",
        "KgPLM_P (10 epochs)": "57.65 75.42 78.82 64.75 69.79 69.29",
    },
)
SINGLE_F1 = _figures(
    (*SINGLE_SETS, AVERAGE),
    {
        "BERT-large†": "68.8 77.5 81.7 78.3 79.9 77.3",
        "SpanBERT-large†": "73.6 83.6 84.8 83.0 82.5 81.5",
        "SpanBERT-base": "70.92 79.77 83.73 80.10 80.35 78.97",
        "RoBERTa-base": "71.11 78.18 84.11 79.37 79.97 78.55",
        "WKLM‡": "71.51 79.45 84.25 79.60 80.54 79.07",
        "KgPLM_T (5 epochs)": "71.69 79.67 84.55 79.76 80.99 79.33",
        "KgPLM_P (5 epochs)": "72.37 79.74 84.60 80.03 80.95 79.54",
        "KgPLM_P (10 epochs)": "71.86 79.93 84.35 79.97 80.94 79.41",
        "KgPLM_T w/o K-Replace": "71.88 79.53 84.35 79.68 80.73 79.23",
        "KgPLM_P w/o K-Replace": "71.56 79.33 84.18 79.51 80.94 79.10",
        "RoBERTa-base+": "71.43 79.31 84.27 79.89 80.51 79.08",
        "KgPLM_P w/o L_Gen": "71.92 78.40 84.24 79.81 80.70 79.01",
        "KgPLM_P w/o L_Disc": "71.99 78.74 84.11 79.71 80.91 79.09",
    },
)

# Table 6.
COMBINE = _figures(
    ("exact_match", "f1"),
    {
        "RoBERTa-base†": "- 82.98",
        "RoBERTa-base++†": "- 83.2",
        "TEK_F†": "- 83.44",
        "TEK_P†": "- 83.3",
        "TEK_PF†": "- 83.71",
        "KgPLM_T (5 epochs)": "75.32 83.72",
        "KgPLM_P (5 epochs)": "75.29 83.72",
        "KgPLM_P (10 epochs)": "75.20 83.70",
    },
)

# Table 10.
SQUAD2 = _figures(
    ("exact_match", "f1"),
    {
        "RoBERTa-base†": "80.5 83.7",
        "SpanBERT-base†": "- 83.6",
        "ELECTRA-base†": "80.5 -",
        "WKLM‡": "80.4 83.4",
        "KgPLM_P (5 epochs)": "81.1 84.3",
    },
)

# Fine-tuned, on the tasks' test sets.
GPT = {
    "sst2": {"accuracy": "91.3"},
    "cola": {"matthews": "45.4"},
    "rte": {"accuracy": "56.0"},
    "stsb": {"pearson": "82.0"},
    "storycloze": {"accuracy": "86.5"},
}


class ProbeFigures(NamedTuple):
    set: str
    paper: str
    figures: Figures


# By job. Each figure is over the whole set.
PROBES = {
    "rank": ProbeFigures(
        "BEAR",
        "Wiland et al. 2024",
        _figures(
            ("accuracy", "chance"), {"roberta-base": "16.4 4.7", "bert-base-cased": "18.4 4.7"}
        ),
    ),
    "pararel": ProbeFigures(
        "T-REx",
        "Elazar et al. 2021",
        _figures(
            ("accuracy", "consistency", "consistent_accuracy", "majority"),
            {"roberta-base": "39.0 52.1 16.4 23.1", "bert-base-cased": "45.8 58.5 - 23.1"},
        ),
    ),
}
