"""The words beside a number, as a set in which spellings of one unit are the same."""

import re

_SPELLINGS = """
$ dollar dollars usd buck bucks dólar dólares 美元 ドル долларов
€ euro euros eur 欧元 ユーロ евро
£ gbp sterling
¥ yen yuan jpy cny rmb 元 円
₹ rupee rupees inr rs रुपये
₽ ruble rubles rouble roubles руб рубль рубля рублей
¢ cent cents
% percent pct prozent pourcent процентов процента
° degree degrees deg grad degrés grados 度
celsius C centigrade
fahrenheit F
kelvin K
mm millimeter millimetre 毫米 мм
cm centimeter centimetre zentimeter 厘米 см
m meter metre mètre metro metern 米 メートル м метров मीटर मिटर
km kilometer kilometre kilomètre kilómetro kilometern 公里 千米 км
inch inches
ft foot feet
yd yard
mi mile
mg milligram
g gram gramme gramm 克 г
kg kilogram kilo kilogramm 千克 公斤 кг
lb lbs pound
oz ounce
ml milliliter millilitre
l L liter litre litro 升 л
gal gallon
ms millisecond
s sec second sekunden seconde segundo 秒
min minute minuten minuto 分钟 минут
h hr hrs hour stunde stunden heure hora 小时 時間 часа часов
day tag tage jour día 天 дня дней
week wk woche wochen semaine semana
month monat monate mois meses
year yr jahr jahre año ans 年 года лет
bit
byte
kB KB kb kilobyte
MB mb megabyte
GB gb gigabyte
TB tb terabyte
Mb megabit
Gb gigabit
W watt
mW milliwatt
kW kw kilowatt
MW megawatt
kWh kwh
V volt
A amp ampere
J joule
N newton
Hz hz hertz
MHz mhz
GHz ghz
mol mole
am
pm
bc bce
ad ce
square sq squared
cubic cubed
person people
child children
user
night
"""
_NAMES = {word: line.split()[0] for line in _SPELLINGS.splitlines() for word in line.split()}
_COMPOUNDS = {"mph": "mi h", "kph": "km h", "kmh": "km h", "℃": "° C", "℉": "° F"}
_POWERS = {"²": " square ", "^2": " square ", "³": " cubic ", "^3": " cubic "}
_FILLER = re.compile(
    "a|an|the|of|in|per|each|every|total|all|altogether|overall|exactly|approximately|long|old"
    "|left|remaining|pro|par|por|de|insgesamt|us|个|個|です|だ|입니다|है|छ"
)
_VARIABLE = re.compile(r"[a-zα-ω]|pi|sqrt|sin|cos|tan|log|ln|factorial", re.I)
_WORD = re.compile(r"[$€£¥₹₽¢%°]|[^\s/$€£¥₹₽¢%°·.-]+")
_NOT_IN_A_UNIT = re.compile(r"[\d=+*^\\(){}\[\]<>,;:!?|&_√，、]")
_MOST_WORDS = 4


def is_known(word: str) -> bool:
    return word in _COMPOUNDS or _name(word) in _NAMES


def unit_of(words: str) -> frozenset[str] | None:
    """None if they are no unit or counted thing, such as the x of 2x."""
    for power, name in _POWERS.items():
        words = words.replace(power, name)
    words = re.sub(r"\b([ap])\.m\b", r"\1m", words, flags=re.I).replace("per cent", "%")
    found = _WORD.findall(words)
    if len(found) > _MOST_WORDS or _NOT_IN_A_UNIT.search(words):
        return None
    spelled = [part for word in found for part in _COMPOUNDS.get(word, word).split()]
    kept = [word for word in spelled if word in _NAMES or not _FILLER.fullmatch(word.lower())]
    if any(_VARIABLE.fullmatch(word) and word not in _NAMES for word in kept):
        return None
    return frozenset(map(_name, kept))


def _name(word: str) -> str:
    folded = word.casefold()
    singular = re.sub(r"(?<=..[^s])s$|(?<=[sxh])es$", "", re.sub(r"(?<=..)ies$", "y", folded))
    forms = (word, folded, singular) if len(word) > 1 else (word,)
    return next((_NAMES[form] for form in forms if form in _NAMES), singular)
