"""Say what was read and skipped, in a few sentences however many files there are."""

from tailwright.naming import join_words


class Notes:
    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}

    def add(self, sentence: str, place: str | None = None) -> None:
        """Places that share a sentence are listed after it."""
        places = self._places.setdefault(sentence, {})
        if place is not None:
            places[place] = None

    def extend(self, other: Notes) -> None:
        for sentence, places in other._places.items():
            self._places.setdefault(sentence, {}).update(places)

    def sentences(self) -> list[str]:
        return [
            f"{sentence}: {join_words(list(places), most=12)}." if places else sentence
            for sentence, places in self._places.items()
        ]
