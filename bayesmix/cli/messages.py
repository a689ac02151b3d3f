"""The library's messages, as one line that names flags rather than arguments."""

import re

from bayesmix.cli.parser import KINDS

_FLAGS = (
    f"{'|'.join(KINDS)}|circular|limits|missing|columns|covariance|decimal|encoding|exclude|header|sep|sheet|weights|"
    "n_clusters|max_clusters|max_components|tails|blur|axes|chains|cores|draws|tune|thin|subcomponents|shrinkage"
)
_EXPECTED = (ValueError, OSError, MemoryError, Warning, str)


def as_line(problem: BaseException | str) -> str:
    if isinstance(problem, OSError) and problem.filename and problem.strerror:
        return f"{problem.filename}: {problem.strerror}."
    text = " ".join(str(problem).split())
    if not isinstance(problem, _EXPECTED) or not text:
        return f"{type(problem).__name__}: {text} (--traceback shows where)"
    text = text.replace(
        "or name the column in text=", "name the column in `categorical`, or leave it out"
    )
    text = text.replace(
        "name a column that is not numeric in text=", "leave out a column that is not numeric"
    )
    text = text.replace("header=None", "--header none").replace("random_seed", "--seed")
    return re.sub(
        rf"`(?P<quoted>{_FLAGS})`|(?<![\w'])(?P<keyword>{_FLAGS})=(?P<value>(?=['\"\d]))?",
        _flag,
        text,
    )


def _flag(match: re.Match[str]) -> str:
    name = (match["quoted"] or match["keyword"]).replace("_", "-")
    return f"--{name}{'' if match['value'] is None else ' '}"
