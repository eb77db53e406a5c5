"""Made-up support tickets, in which one word decides the class."""

import random

TELLING = {"billing": ["refund", "invoice"], "outage": ["crashed", "offline"]}
_OTHERS = [
    "please",
    "my",
    "the",
    "account",
    "today",
    "again",
    "hello",
    "since",
    "we",
    "our",
    "help",
    "it",
    "is",
    "and",
    "with",
    "thanks",
]


def tickets(count, seed=0):
    """Each has its words twice: as `body`, a text, and as `topics`, a list of tags."""
    draw = random.Random(seed)
    for _ in range(count):
        label = draw.choice(list(TELLING))
        words = [*draw.sample(_OTHERS, draw.randrange(3, 8)), draw.choice(TELLING[label])]
        draw.shuffle(words)
        yield {"body": " ".join(words).capitalize(), "topics": words, "label": label}


def only(rows, *names):
    return [{name: row[name] for name in (*names, "label")} for row in rows]
