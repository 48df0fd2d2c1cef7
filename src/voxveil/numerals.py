"""Numbers in words."""

import contextlib

_UNENDING = {"am"}  # num2words never returns from some of its numbers


def say_number(number: int, language: str, form: str = "cardinal") -> str:
    """`form` may be `ordinal` or `year` too. In digits, where the words are not known."""
    base = language.partition("-")[0]
    if base in ("zh", "yue"):
        import cn2an

        return cn2an.an2cn(number, "direct" if form == "year" else "low")
    from num2words import num2words

    if base not in _UNENDING:
        with contextlib.suppress(Exception):  # each language lacks forms, and fails in its own way
            return str(num2words(number, lang=base, to=form))
    return str(number)
