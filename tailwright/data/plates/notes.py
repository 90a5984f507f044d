"""Say what was read and skipped, in a few sentences however many files there are."""

from tailwright.naming import join_words


class Notes(list[str]):
    """Whole sentences. Those that are added with places list them all."""

    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}

    def add(self, sentence: str, place: str) -> None:
        self._places.setdefault(sentence, {})[place] = None

    def sentences(self) -> list[str]:
        listed = [f"{text}: {join_words(list(places), most=12)}." for text, places in self._places.items()]
        return list(dict.fromkeys(listed + self))
