"""The closed classes of words that the learned judge knows, as `matching.pieces` spells them."""

from fractions import Fraction

from prudent.compare.judges.matching import pieces


def _set(words: str) -> frozenset[str]:
    return frozenset(pieces(words))


def _numbered(*series: str, start: int = 1, step: int = 1) -> dict[str, int]:
    return {word: start + step * n for words in series for n, word in enumerate(pieces(words))}


FUNCTION_WORDS = _set(
    "the a an of in on at to by for from with as and or is are was were be been being it its this "
    "that these those he she they his her their them who whom which what when where how why do "
    "does did has have had there s i you we about approximately around roughly also "
    "der die das ist le la les de el es est"
)
ALTERNATIVES = _set("or oder ou или 或")
CARDINALS = (
    _numbered(
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
        "fifteen sixteen seventeen eighteen nineteen",
        start=0,
    )
    | _numbered("twenty thirty forty fifty sixty seventy eighty ninety", start=20, step=10)
    | _numbered(
        "zwei drei vier fünf sechs sieben acht neun zehn",
        "deux trois quatre cinq",
        "dos tres cuatro cinco seis siete ocho nueve diez",
        "два три четыре пять шесть семь восемь девять десять",
        start=2,
    )
    | {"huit": 8, "neuf": 9, "dix": 10}
)
ORDINALS = _numbered(
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
) | {"thirtieth": 30}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6}
SCALES |= {"crore": 10**7, "billion": 10**9, "trillion": 10**12}
SCALES |= {"十": 10, "百": 100, "千": 10**3, "万": 10**4, "亿": 10**8, "億": 10**8}
HAN_DIGITS = _numbered("一二三四五六七八九") | {"两": 2, "零": 0}
PARTS = {"half": 2, "third": 3, "thirds": 3, "quarter": 4, "quarters": 4, "fifths": 5}
ROMAN = {
    tens + ones: 10 * t + o
    for t, tens in enumerate(["", "x", "xx", "xxx", "xl", "l", "lx"])
    for o, ones in enumerate(["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"])
    if len(tens + ones) > 1
}

MONTH_NAMES = pieces(
    "january february march april may june july august september october november december"
)
MONTHS = {"sept": 9} | _numbered(
    " ".join(MONTH_NAMES),
    "jan feb mar apr may jun jul aug sep oct nov dec",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
)

# What each measures, its size, and its spellings. Plurals are found by their "s".
_UNITS = """
length 1e-9 nm nanometer nanometre; length .001 mm millimeter millimetre
length .01 cm centimeter centimetre; length 1 m meter metre 米 м
length 1000 km kilometer kilometre км; length .0254 inch inches; length .3048 ft foot feet
length .9144 yd yard; length 1609.344 mi mile; mass 1e-6 mcg μg microgram
mass .001 mg milligram мг; mass 1 g gram г; mass 1000 kg kilogram kilo кг; mass 1e6 tonne ton
mass 28.349523125 oz ounce; mass 453.59237 lb pound; volume .001 ml milliliter millilitre
volume 1 l liter litre; volume 3.785411784 gallon; time .001 ms millisecond
time 1 sec second s 秒; time 60 min minute; time 3600 h hr hour stunden heure hora
time 86400 day tage tagen jour dia дней 天; time 604800 week wochen semaine semana 周
months 1 month monate monaten mois meses; months 12 yr year jahre jahren ano лет 年
months 120 decade; data 1 byte; data 1e3 kb kilobyte; data 1e6 mb megabyte
data 1e9 gb gigabyte; data 1e12 tb terabyte; bits 1 bit; rate 1 mbps; rate 1000 gbps
frequency 1 hz hertz; frequency 1e3 khz; frequency 1e6 mhz; frequency 1e9 ghz
power 1 w watt; power 1e3 kw kilowatt; power 1e6 mw megawatt; voltage 1 v volt
speed 1 kph kmh; speed 1.609344 mph; celsius 1 c celsius centigrade; fahrenheit 1 f fahrenheit
kelvin 1 k kelvin; share .01 % percent; share .001 ‰; dollars 1 $ dollar usd; dollars .01 cent ¢
euros 1 € euro eur; sterling 1 £ gbp; yen 1 ¥ yen jpy 円; rupees 1 ₹ rupee inr
before 1 bc bce; since 1 ad ce; morning 1 am; evening 1 pm
"""
UNITS = {
    name: (measure, Fraction(size))
    for measure, size, *names in map(str.split, _UNITS.strip().replace("\n", ";").split(";"))
    for name in names
}

# Words of one line exclude each other.
_RIVALS = """north south east west
northern southern eastern western
left right
upper lower
before after
more less fewer
above below
over under
positive negative
increase decrease
increases decreases
major minor
male female
jr sr
< > ≤ ≥ <= >= ≠
monday tuesday wednesday thursday friday saturday sunday
red green blue yellow black white
alpha beta gamma delta"""
RIVALS = {word: line for line in _RIVALS.splitlines() for word in line.split()}

# Each word of comparison, with its scale and its direction on it.
_SCALES = """larger bigger greater higher taller longer more heavier most largest größer höher \
länger mehr groter grand grande mayor maior больше выше 大 高 多 / smaller lower shorter less \
fewer lighter least smallest kleiner kürzer weniger petit petite pequeño pequeña menor piccolo \
меньше ниже 小 低 少
older earlier before oldest älter früher старше / younger later newer after youngest jünger später
faster quicker / slower
better / worse
closer nearer / farther further
hotter warmer / colder cooler"""
COMPARATIVES = {
    word: (scale, direction)
    for scale, line in enumerate(_SCALES.splitlines())
    for direction, words in enumerate(line.split("/"))
    for word in pieces(words)
}
THAN = _set("than чем 比")
THAN_AFTER_A_DEGREE = _set("als que che di dan")
DEGREES = _set("más menos plus moins più meno mais")
