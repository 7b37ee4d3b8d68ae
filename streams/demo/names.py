"""Invented film titles and people."""

from dataclasses import dataclass
from itertools import product


@dataclass(frozen=True)
class Genre:
    """A title is any opening followed by any ending."""

    name: str
    themes: tuple[str, ...]
    openings: str
    endings: str

    def titles(self) -> list[str]:
        return [" ".join(parts) for parts in product(self.openings.split(", "), self.endings.split(", "))]


GENRES = (
    Genre(
        "Science fiction",
        ("first contact", "time travel", "androids"),
        "Signal from, Last Shuttle to, The Rings of, Adrift over, Children of, Nine Suns of, Exiles of, "
        "The Engines of, Daybreak on, Cold Orbit of, The Cartographer of, Static over",
        "Veyra, Tessellon, Orrin Deep, Halcyon Nine, New Carthage, Ilmar, the Far Array, Kestrel Station, "
        "Dunmoon, the Glass Nebula, Port Meridian, Sable Prime",
    ),
    Genre(
        "Mystery",
        ("whodunit", "heist", "cold case"),
        "The Vanishing at, A Quiet Death at, No Alibi at, The Locked Room at, Fog over, Last Guest at, "
        "The Forger of, Nine Keys to, The Widow of, Footprints at, The Informer of, Midnight at",
        "Harrow Quay, Pellam House, Lantern Row, Crake Abbey, the Hotel Verane, Gull Point, Marrow Lane, "
        "Tolliver's Mill, Ashgrove Halt, the Blue Arcade, Fennick Hall, Saltmarsh Pier",
    ),
    Genre(
        "Comedy",
        ("workplace", "road trip", "family chaos"),
        "The Accidental, My Uncle the, The World's Worst, Nobody Trusts the, Revenge of the, The Part-Time, "
        "Who Invited the, The Emergency, The Reluctant, Don't Tell the, Honeymoon with the, Blame the",
        "Beekeeper, Cheesemonger, Lifeguard, Tuba Player, Llama Farmer, Weatherman, Librarian, Plumber, "
        "Ventriloquist, Park Ranger, Wedding DJ, Deputy Mayor",
    ),
    Genre(
        "Romance",
        ("second chances", "summer", "slow burn"),
        "Postcards from, One More Summer in, A Table for Two in, The Slow Train to, Rainy Days in, "
        "Waltzing through, The Florist of, Meet Me in, Six Sundays in, Lemon Season in, A Balcony in, "
        "Leaving",
        "Portavela, Saint Aubrey, Marisol Bay, Little Verona, Lindenau, Cala Serena, Bellerive, "
        "Wren Harbour, Montclara, Amberly, Rosendal, Vila Mansa",
    ),
    Genre(
        "Fantasy",
        ("quest", "dragons", "court intrigue"),
        "The Ember, The Hollow, The Thornwood, The Ninth, The Moonlit, The Drowned, The Copper, "
        "The Wandering, The Frostbound, The Unwritten, The Heron, The Sleepless",
        "Throne, Alchemist, Citadel, Oracle, Wyvern, Grimoire, Regent, Labyrinth, Lantern, Pilgrim, Banner, "
        "Sorceress",
    ),
    Genre(
        "Horror",
        ("haunting", "folk horror", "creature"),
        "Something in, Whispers from, It Waits in, Never Enter, Teeth in, The Thing Beneath, No Light in, "
        "They Nest in, Knocking from, What Grows in, Alone in, The Hum in",
        "the Orchard, the Boathouse, the Ninth Ward, the Peat, the Old Lido, the Grain Silo, the Reeds, "
        "the Night Ferry, the Quarry, the Vestry, the Salt Mine, the Glasshouse",
    ),
    Genre(
        "Action",
        ("espionage", "car chase", "survival"),
        "Cobalt, Granite, Blackwater, Zero Hour, Wildfire, Tungsten, Redline, Monsoon, Viper, Avalanche, "
        "Nightfall, Sandstorm",
        "Convoy, Extraction, Gambit, Pursuit, Standoff, Getaway, Directive, Crossing, Payload, Manhunt, "
        "Ricochet, Ambush",
    ),
    Genre(
        "Documentary",
        ("nature", "craft", "history"),
        "The Secret Life of, A Year among, In Praise of, The Last, Listening to, Counting, A History of, "
        "The Trouble with, Following, The World of, Saving, Winter with",
        "Lighthouses, Octopuses, Clockmakers, Glaciers, Mapmakers, Fireflies, Night Markets, Mosses, "
        "Bell Ringers, Albatrosses, Tide Pools, Typesetters",
    ),
)

_GIVEN = (
    "ada amir anika bea bruno cleo dara diego elif emil farah finn greta hana hugo imani ines ivo jonas "
    "juno kai kenji lena luca mateo maya milo nadia nico noor olga omar pia priya rafa rosa sami sofia "
    "tariq tess uma vera wen xavi yara yusuf zoe"
)
_FAMILY = (
    "abara alvarez baptiste berg brandt castell chen costa dahl demir duarte eze farrow fontaine garber "
    "haddad holm ibarra ito jansen kaplan kim kowal laine lindqvist marsh mehta moreau nakano novak okafor "
    "ortiz park petrov quill rahman reyes rossi sato silva sorel tanaka torres udall varga vogel walsh "
    "weiss yilmaz zamora"
)


def people() -> list[str]:
    return [".".join(parts) for parts in product(_GIVEN.split(), _FAMILY.split())]
