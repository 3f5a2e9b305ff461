"""The words of the synthetic sample. Each entry is German forms, then English ones."""

from typing import NamedTuple


class Noun(NamedTuple):
    gender: str
    singular: str
    plural: str
    english: str
    english_plural: str


class Verb(NamedTuple):
    infinitive: str
    third_person: str
    participle: str
    english: str
    english_third_person: str
    english_participle: str


def _entries(table: str) -> list[list[str]]:
    return [[form.replace("_", " ") for form in entry.split()] for entry in table.split(",")]


BEINGS = [Noun(*forms) for forms in _entries("""
    m Hund Hunde dog dogs, m Mann Männer man men, m Lehrer Lehrer teacher teachers, m Arzt Ärzte doctor doctors,
    m Koch Köche cook cooks, m Bäcker Bäcker baker bakers, m Freund Freunde friend friends,
    m König Könige king kings, m Vater Väter father fathers, m Bruder Brüder brother brothers,
    m Gast Gäste guest guests, m Vogel Vögel bird birds, m Fuchs Füchse fox foxes, m Maler Maler painter painters,
    f Frau Frauen woman women, f Katze Katzen cat cats, f Mutter Mütter mother mothers,
    f Schwester Schwestern sister sisters, f Tochter Töchter daughter daughters, f Tante Tanten aunt aunts,
    f Königin Königinnen queen queens, f Maus Mäuse mouse mice, f Ziege Ziegen goat goats, f Ente Enten duck ducks,
    n Kind Kinder child children, n Mädchen Mädchen girl girls, n Pferd Pferde horse horses,
    n Schaf Schafe sheep sheep, n Schwein Schweine pig pigs, n Huhn Hühner chicken chickens
""")]  # fmt: skip

THINGS = [Noun(*forms) for forms in _entries("""
    m Ball Bälle ball balls, m Apfel Äpfel apple apples, m Brief Briefe letter letters, m Hut Hüte hat hats,
    m Stuhl Stühle chair chairs, m Tisch Tische table tables, m Schlüssel Schlüssel key keys,
    m Korb Körbe basket baskets, m Schuh Schuhe shoe shoes, m Stein Steine stone stones,
    m Mantel Mäntel coat coats, f Tasche Taschen bag bags, f Blume Blumen flower flowers,
    f Lampe Lampen lamp lamps, f Flasche Flaschen bottle bottles, f Uhr Uhren clock clocks,
    f Tasse Tassen cup cups, f Zeitung Zeitungen newspaper newspapers, f Gabel Gabeln fork forks,
    f Kerze Kerzen candle candles, n Buch Bücher book books, n Bild Bilder picture pictures,
    n Messer Messer knife knives, n Ei Eier egg eggs, n Kleid Kleider dress dresses, n Boot Boote boat boats,
    n Fahrrad Fahrräder bicycle bicycles, n Hemd Hemden shirt shirts
""")]  # fmt: skip

PLACES = [Noun(*forms) for forms in _entries("""
    m Garten Gärten garden gardens, m Wald Wälder forest forests, m Turm Türme tower towers,
    m Bahnhof Bahnhöfe station stations, f Schule Schulen school schools, f Kirche Kirchen church churches,
    f Stadt Städte city cities, f Küche Küchen kitchen kitchens, n Haus Häuser house houses,
    n Dorf Dörfer village villages, n Schloss Schlösser castle castles, n Zelt Zelte tent tents
""")]  # fmt: skip

INTRANSITIVE = [Verb(*forms) for forms in _entries("""
    schlafen schläft geschlafen sleep sleeps slept, lachen lacht gelacht laugh laughs laughed,
    singen singt gesungen sing sings sung, tanzen tanzt getanzt dance dances danced,
    warten wartet gewartet wait waits waited, arbeiten arbeitet gearbeitet work works worked,
    spielen spielt gespielt play plays played, träumen träumt geträumt dream dreams dreamed
""")]  # fmt: skip

TRANSITIVE = [Verb(*forms) for forms in _entries("""
    sehen sieht gesehen see sees seen, finden findet gefunden find finds found,
    suchen sucht gesucht seek seeks sought, kaufen kauft gekauft buy buys bought,
    tragen trägt getragen carry carries carried, waschen wäscht gewaschen wash washes washed,
    malen malt gemalt paint paints painted, holen holt geholt fetch fetches fetched,
    nehmen nimmt genommen take takes taken, verlieren verliert verloren lose loses lost,
    verstecken versteckt versteckt hide hides hidden, brauchen braucht gebraucht need needs needed,
    vergessen vergisst vergessen forget forgets forgotten
""")]  # fmt: skip

DITRANSITIVE = [Verb(*forms) for forms in _entries("""
    geben gibt gegeben give gives given, zeigen zeigt gezeigt show shows shown,
    bringen bringt gebracht bring brings brought, schicken schickt geschickt send sends sent,
    verkaufen verkauft verkauft sell sells sold, leihen leiht geliehen lend lends lent
""")]  # fmt: skip

ADJECTIVES = _entries("""
    klein small, groß big, alt old, neu new, schön beautiful, rot red, blau blue, grün green, weiß white,
    schwarz black, gelb yellow, braun brown, schwer heavy, sauber clean, schmutzig dirty, nass wet, berühmt famous,
    seltsam strange
""")
PREPOSITIONS = _entries("in in, hinter behind, neben beside, vor in_front_of")
TIMES = _entries(
    "heute today, jetzt now, manchmal sometimes, wieder again, abends in_the_evening, morgens in_the_morning"
)
CONJUNCTIONS = _entries("weil because, obwohl although, wenn if, während while, bevor before")
# German singular and plural, then English singular and plural.
MODALS = _entries("kann können can can, muss müssen must must, will wollen wants_to want_to, wird werden will will")
PERFECT = ["hat", "haben", "has", "have"]
