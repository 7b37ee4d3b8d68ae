"""An invented catalogue, which keeps gaining new releases."""

from dataclasses import dataclass
from itertools import count
from random import Random

from recsys_core.events import Item
from streams.demo.names import GENRES

FILMS_A_THEME = 32
_SEQUEL_SHARE = 0.15

Taste = tuple[int, int]  # a genre's place in GENRES, and a theme's place in that genre
TASTES = [(genre, theme) for genre in range(len(GENRES)) for theme in range(len(GENRES[genre].themes))]


@dataclass(eq=False)
class Film:
    item_id: str
    title: str
    taste: Taste
    quality: float  # in stars, above or below the average
    sequel: "Film | None" = None

    def event(self, time: float | None) -> Item:
        genre = GENRES[self.taste[0]]
        tags = [genre.themes[self.taste[1]]]
        return Item(
            item_id=self.item_id, title=self.title, categories=[genre.name], tags=tags, timestamp=time
        )


class Films:
    def __init__(self, random: Random) -> None:
        self._random = random
        self._numbers = count(1)
        self._unused: list[list[str]] = [[] for _ in GENRES]
        self._shelves = {taste: self._shelf(taste) for taste in TASTES}

    def back_catalog(self) -> list[Film]:
        return [film for shelf in self._shelves.values() for film in shelf]

    def pick(self, taste: Taste) -> Film:
        """The front of a shelf is picked far more often than its long tail."""
        return self._shelves[taste][int(FILMS_A_THEME * self._random.random() ** 1.8)]

    def release(self) -> Film:
        """A new film. It is on no shelf, so it is watched only while people talk about it."""
        return self._film(self._random.choice(TASTES))

    def _shelf(self, taste: Taste) -> list[Film]:
        shelf: list[Film] = []
        while len(shelf) < FILMS_A_THEME:
            shelf.append(first := self._film(taste))
            if self._random.random() < _SEQUEL_SHARE:
                first.sequel = self._film(taste, f"{first.title} II")
                shelf.append(first.sequel)
        return shelf

    def _film(self, taste: Taste, title: str | None = None) -> Film:
        quality = self._random.gauss(0, 0.45)
        return Film(f"film-{next(self._numbers)}", title or self._title(taste[0]), taste, quality)

    def _title(self, genre: int) -> str:
        unused = self._unused[genre]
        if not unused:  # from here on they are remakes
            unused += GENRES[genre].titles()
            self._random.shuffle(unused)
        return unused.pop()
