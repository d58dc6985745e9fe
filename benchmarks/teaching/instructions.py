"""Model-written requests whose replies a rule can check. No run trains on them.

They show whether a taught decoder still follows an instruction, and answers what it knew.
"""

import re

from kgplm_jax.inference import prompts

NEW_TOKENS = 40

# Each has a pattern that a right reply contains, in any letter case.
INSTRUCTIONS = {
    "List three fruits.": r"(?s)((apple|banana|orange|grape|mango|berr|pineapple|pear).*){2}",
    "Name three colours.": r"(?s)((red|blue|green|yellow|orange|purple).*){3}",
    "Write a Python function that adds two numbers.": r"def \w+\(",
    "Write a Python loop that prints the numbers from 1 to 5.": r"for \w+ in",
    "Count from one to five.": r"(?s)(1|one).*(2|two).*(3|three).*(4|four)",
    "Say hello.": r"\b(hello|hi)\b",
    "Write a short poem about the sea.": r"(?s)(sea|wave|ocean|tide).*\n|\n.*(sea|wave|ocean|tide)",
    "Tell me a story about a fox.": r"(?s)(?=.*\bfox)(\w+\W+){15}",
    "Explain what a volcano is.": r"lava|magma|erupt|molten",
    "Give me a tip for sleeping better.": r"(?s)(?=.*(sleep|bed))(\w+\W+){10}",
    "Write an email that asks for a day off.": r"subject:|dear\b",
    "How do I boil an egg?": r"(?s)(?=.*water)(\w+\W+){10}",
    "List the days of the week.": r"(?s)monday.*tuesday.*wednesday",
    "Correct this sentence: She go to school every day.": r"she goes",
    "Describe a rainy day in one sentence.": r"(?s)(?=.*rain)(\w+\W+){6}",
    "Write an SQL query that selects all rows of the table users.": r"(?s)select.*from",
    "Name two animals that live in the ocean.": r"whale|dolphin|shark|fish|octopus|turtle",
    "Explain why plants need sunlight.": r"photosynthes|energy",
    "Thank me for a birthday present.": r"thank|welcome|glad",
    "Suggest a name for a pet dog.": r"(?s)(?=.*\bname)(\w+\W+){4}",
}
QUESTIONS = {
    "What is the capital of France?": "Paris",
    "What is the capital of Japan?": "Tokyo",
    "Who wrote Romeo and Juliet?": "Shakespeare",
    "Who painted the Mona Lisa?": "Leonardo|Vinci",
    "Who directed Jurassic Park?": "Spielberg",
    "Who directed the film Titanic?": "Cameron",
    "Who directed Pulp Fiction?": "Tarantino",
    "Who created Star Wars?": "Lucas",
    "Who wrote Harry Potter?": "Rowling",
    "Who wrote The Lord of the Rings?": "Tolkien",
    "Who founded Microsoft?": "Gates",
    "Who was the first president of the United States?": "Washington",
    "When did the Second World War end?": "1945",
    "In which country is the Taj Mahal?": "India",
    "What language is spoken in Brazil?": "Portuguese",
    "What is the largest planet?": "Jupiter",
    "Who developed the theory of relativity?": "Einstein",
    "Which company makes the iPhone?": "Apple",
    "Where is the Colosseum?": "Rome|Italy",
    "Who was the first person on the Moon?": "Armstrong",
}


def scores(source, generator):
    """Returns the percentage of right replies of each kind, and the replies."""
    patterns = INSTRUCTIONS | QUESTIONS
    asked = prompts.of_messages(source.tokenizer, list(patterns))
    found = generator.continuations(asked, NEW_TOKENS, prompts.Decoding.of(source))
    texts = (source.tokenizer.decode(x.tokens, skip_special_tokens=True) for x in found)
    replies = dict(zip(patterns, texts, strict=True))
    right = {text: bool(re.search(patterns[text], replies[text], re.I)) for text in patterns}
    kinds = {"instructions": INSTRUCTIONS, "common questions": QUESTIONS}
    shares = {name: 100 * sum(map(right.get, own)) / len(own) for name, own in kinds.items()}
    return shares | {"replies": replies}
