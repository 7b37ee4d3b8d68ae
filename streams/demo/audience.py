"""Invented people who watch and rate the invented films."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from random import Random

from recsys_core.events import Event, Interaction, Rating
from streams.demo.films import TASTES, Film, Films, Taste
from streams.demo.names import people

SCALE = (1.0, 5.0)
REGULARS = 1500
DAY = 86_400
_RELEASES = 4  # how many people talk about at a time
_ONLINE = 40
_VIEW_SHARE = 0.2


@dataclass(eq=False)
class Viewer:
    user_id: str
    favorite: Taste
    second: Taste
    generosity: float  # in stars
    appetite: int  # films, after which they leave and a newcomer takes their place
    seen: set[Film] = field(default_factory=set)

    def liking(self, film: Film) -> float:
        """In stars, above or below the average."""
        if film.taste == self.favorite:
            return 1.3
        return 0.6 if film.taste[0] in (self.favorite[0], self.second[0]) else -0.7


class Audience:
    """The same seed gives the same events."""

    def __init__(self, seed: int = 0) -> None:
        self._random = Random(seed)
        self._films = Films(self._random)
        self._names = self._fresh_names()
        self._viewers = [self._newcomer() for _ in range(REGULARS)]
        self._releases: deque[Film] = deque(maxlen=_RELEASES)

    def history(self, visits: int, now: float, days: int = 30) -> Iterator[Event]:
        """The catalogue, and that many visits over the days before `now`, with a release every day."""
        start = now - days * DAY
        yield from (film.event(start) for film in self._films.back_catalog())
        for day in range(days):
            yield self.release(start + day * DAY)
            events = [event for _ in range(visits // days) for event in self.visit()]
            for place, event in enumerate(events):
                event.timestamp = start + (day + place / len(events)) * DAY
            yield from events

    def release(self, time: float | None = None) -> Event:
        """A new film becomes the talk of the town, and an older one is forgotten."""
        self._releases.appendleft(self._films.release())
        return self._releases[0].event(time)

    def visit(self) -> list[Event]:
        """What someone watches in one sitting: up to six films that are new to them."""
        random = self._random
        place = random.randrange(REGULARS)
        viewer, watched = self._viewers[place], list[Film]()
        for _ in range(random.randint(2, 6)):
            film = self._choice(viewer, watched[-1] if watched else None)
            if film not in viewer.seen:
                viewer.seen.add(film)
                watched.append(film)
        if len(viewer.seen) >= viewer.appetite:
            self._viewers[place] = self._newcomer()
        return [self._reaction(viewer, film) for film in watched]

    def crowd(self) -> Iterator[Event]:
        """The events of many visits that go on at the same time, without end."""
        visits = [iter(self.visit()) for _ in range(_ONLINE)]
        while True:
            place = self._random.randrange(_ONLINE)
            if event := next(visits[place], None):
                yield event
            else:
                visits[place] = iter(self.visit())

    def _reaction(self, viewer: Viewer, film: Film) -> Event:
        if self._random.random() < _VIEW_SHARE:
            return Interaction(user_id=viewer.user_id, item_id=film.item_id)
        stars = 3.2 + viewer.liking(film) + film.quality + viewer.generosity + self._random.gauss(0, 0.5)
        rating = min(max(round(stars), SCALE[0]), SCALE[1])
        return Rating(user_id=viewer.user_id, item_id=film.item_id, rating=rating)

    def _choice(self, viewer: Viewer, last: Film | None) -> Film:
        random = self._random
        if last and last.sequel and random.random() < 0.6:
            return last.sequel
        if self._releases and random.random() < 0.15:
            return self._releases[int(len(self._releases) * random.random() ** 2)]
        if last and random.random() < 0.35:
            return self._films.pick(last.taste)
        genre = viewer.favorite[0]
        nearby = random.choice([taste for taste in TASTES if taste[0] == genre])
        tastes = (viewer.favorite, nearby, viewer.second, random.choice(TASTES))
        return self._films.pick(random.choices(tastes, (4, 2, 2, 2))[0])

    def _newcomer(self) -> Viewer:
        random = self._random
        favorite, second = random.sample(TASTES, 2)
        return Viewer(next(self._names), favorite, second, random.gauss(0, 0.3), random.randint(15, 60))

    def _fresh_names(self) -> Iterator[str]:
        names = people()
        self._random.shuffle(names)
        for generation in count(1):
            yield from (f"{name}{generation}" if generation > 1 else name for name in names)
