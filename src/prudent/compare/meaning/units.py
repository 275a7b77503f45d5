"""The words for numbers, units and dates. In a table, commas part the entries."""

from typing import NamedTuple


class Unit(NamedTuple):
    """Within one system conversion is exact. Between two, people round."""

    kind: str
    size: float
    system: str = ""
    zero: float = 0


def _numbered(*tables: str, start: int = 1, step: int = 1) -> dict[str, int]:
    return {
        word: start + step * place
        for table in tables
        for place, words in enumerate(table.split(","))
        for word in words.split()
    }


_MONTH = 365.25 * 86400 / 12
_UNITS = {
    Unit("duration", 0.001): "ms millisecond milliseconds",
    Unit("duration", 1): "sec secs second seconds sekunden secondes segundos secondi секунд 秒 초",
    Unit(
        "duration", 60
    ): "min mins minute minutes minuten minutos minuti минут минуты 分钟 分間 분 मिनट دقيقة دقائق",
    Unit("duration", 3600): "h hr hrs hour hours stunde stunden heure heures hora horas ore uur "
    "час часа часов 小时 个小时 時間 시간 घंटे ساعة ساعات",
    Unit("duration", 86400): "day days tag tage tagen werktage werktagen jour jours día días dia "
    "dias giorno giorni dag dagen dni gün день дня дней 天 日 日間 个工作日 営業日 일 दिन दिनों "
    "يوم يوما يومًا أيام",
    Unit("duration", 7 * 86400): "week weeks woche wochen semaine semaines semana semanas "
    "settimana settimane weken неделя недели недель неделю 周 星期 个星期 週間 주 सप्ताह "
    "हफ्ते हफ़्ते हफ्तों أسبوع أسابيع",
    Unit("duration", _MONTH, "calendar"): "mo month months monat monate monaten mois mes mês meses "
    "mese mesi maand maanden месяц месяца месяцев 个月 ヶ月 か月 カ月 개월 "
    "महीना महीने महीनों شهر أشهر",
    Unit("duration", 12 * _MONTH, "calendar"): "yr yrs year years jahr jahre jahren ans año años "
    "ano anos anno anni jaar год года году лет 年 年間 년 साल वर्ष سنة سنوات",
    Unit("data", 1e3): "kb kilobyte kilobytes",
    Unit("data", 1e6): "mb megabyte megabytes мб",
    Unit("data", 1e9): "gb gigabyte gigabytes гб",
    Unit("data", 1e12): "tb terabyte terabytes тб",
    Unit("data", 2**20): "mib",
    Unit("data", 2**30): "gib",
    Unit("bandwidth", 1e3): "kbps",
    Unit("bandwidth", 1e6): "mbps",
    Unit("bandwidth", 1e9): "gbps",
    Unit("length", 0.001): "mm millimeters millimetres 毫米",
    Unit("length", 0.01): "cm centimeters centimetres см 厘米",
    Unit("length", 1): "m meter meters metre metres metern mètres metros м метров 米 メートル मीटर",
    Unit("length", 1000): "km kilometer kilometers kilometre kilometres км 公里 किलोमीटर",
    Unit("length", 0.0254, "imperial"): "inch inches",
    Unit("length", 0.3048, "imperial"): "ft foot feet",
    Unit("length", 0.9144, "imperial"): "yard yards",
    Unit("length", 1609.344, "imperial"): "mi mile miles",
    Unit("speed", 1): "km/h kph",
    Unit("speed", 1.609344, "imperial"): "mph",
    Unit("mass", 1e-6): "mcg μg microgram micrograms",
    Unit("mass", 0.001): "mg milligram milligrams мг 毫克",
    Unit("mass", 1): "g gram grams gramm grammes gramos 克 ग्राम",
    Unit("mass", 1000): "kg kilo kilos kilogram kilograms кг 公斤 千克 किलो",
    Unit("mass", 28.349523125, "imperial"): "oz ounce ounces",
    Unit("mass", 453.59237, "imperial"): "lb lbs",
    Unit("volume", 0.001): "ml milliliters millilitres мл 毫升",
    Unit("volume", 1): "l liter liters litre litres litros 升",
    Unit("volume", 0.005, "spoons"): "tsp teaspoon teaspoons",
    Unit("volume", 0.015, "spoons"): "tbsp tablespoon tablespoons",
    Unit("temperature", 1): "°c ℃ celsius",
    Unit("temperature", 5 / 9, "imperial", 32): "°f ℉ fahrenheit",
    Unit("pressure", 1): "kpa",
    Unit("pressure", 100): "bar",
    Unit("pressure", 6.894757, "imperial"): "psi",
    Unit("area", 1): "m² m2 sqm",
    Unit("area", 1e4): "hectare hectares",
    Unit("area", 4046.856, "imperial"): "acre acres",
    Unit("volume", 3.785412, "imperial"): "gal gallon gallons",
    Unit("volume", 0.24, "spoons"): "cup cups",
    Unit("mass", 1e6): "ton tons tonne tonnes tonnen 吨",
    Unit("current", 1): "amp amps amperes",
    Unit("voltage", 1): "v volt volts",
    Unit("power", 1): "w watt watts",
    Unit("power", 1000): "kw kilowatts",
    Unit("frequency", 1): "hz",
    Unit("frequency", 1e6): "mhz",
    Unit("frequency", 1e9): "ghz",
    Unit("share", 1): "% percent prozent процентов",
    Unit("money", 1, "dollar"): "$ us$ usd dollar dollars dólares долларов 美元 ドル",
    Unit("money", 0.01, "dollar"): "cent cents ¢",
    Unit("money", 1, "euro"): "€ eur euro euros евро 欧元",
    Unit("money", 1, "pound"): "£ gbp",
    Unit("money", 1, "yen or yuan"): "¥ jpy yen cny rmb yuan 円 元 块 块钱",
    Unit("money", 1, "rupee"): "₹ inr rupees रुपये रुपए",
    Unit("money", 1, "rouble"): "₽ rub руб рублей",
    Unit("money", 1, "won"): "₩ krw 원",
    Unit("money", 1, "franc"): "chf francs franken",
    Unit("money", 1, "canadian"): "cad ca$",
    Unit("money", 1, "australian"): "aud au$",
}
UNITS = {word: unit for unit, words in _UNITS.items() for word in words.split()}

SCALES = {
    **dict.fromkeys(["hundred"], 1e2),
    **dict.fromkeys(["thousand", "k", "tausend", "тысяч", "千", "हज़ार", "हजार"], 1e3),
    **dict.fromkeys(["万", "만"], 1e4),
    **dict.fromkeys(["million", "millions", "millionen", "millones", "milhões", "млн"], 1e6),
    **dict.fromkeys(["lakh", "लाख"], 1e5),
    **dict.fromkeys(["crore", "करोड़"], 1e7),
    **dict.fromkeys(["亿", "億"], 1e8),
    **dict.fromkeys(["billion", "bn", "milliarden", "milliards", "млрд"], 1e9),
    **dict.fromkeys(["trillion"], 1e12),
}

NUMBER_WORDS = {
    "en": _numbered(
        "zero, one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, "
        "thirteen, fourteen, fifteen, sixteen, seventeen, eighteen, nineteen",
        start=0,
    )
    | _numbered("twenty, thirty, forty, fifty, sixty, seventy, eighty, ninety", start=20, step=10),
    "de": _numbered(
        "ein eine einem einen einer, zwei, drei, vier, fünf, sechs, sieben, acht, neun, zehn, elf, "
        "zwölf, dreizehn, vierzehn, fünfzehn, sechzehn, siebzehn, achtzehn, neunzehn, , , , , "
        "vierundzwanzig"
    )
    | _numbered("zwanzig, dreißig, vierzig, fünfzig, sechzig", start=20, step=10),
    "fr": _numbered(
        "un une, deux, trois, quatre, cinq, six, sept, huit, , dix, onze, douze, treize, quatorze, "
        "quinze"
    )
    | _numbered("vingt, trente, quarante, cinquante, soixante", start=20, step=10),
    "es": _numbered(
        "un una uno, dos, tres, cuatro, cinco, seis, siete, ocho, nueve, diez, once, doce, trece, "
        "catorce, quince"
    )
    | _numbered("veinte, treinta, cuarenta, cincuenta, sesenta", start=20, step=10),
    "pt": _numbered(
        "um uma, dois duas, três, quatro, cinco, seis, sete, oito, nove, dez, onze, doze, treze, "
        "catorze, quinze"
    )
    | _numbered("vinte, trinta, quarenta, cinquenta, sessenta", start=20, step=10),
    "it": _numbered("un una, due, tre, quattro, cinque, sei, sette, otto, nove, dieci"),
    "nl": _numbered("een één, twee, drie, vier, vijf, zes, zeven, acht, negen, tien"),
    "ru": _numbered("один одна, два две двух, три трёх, четыре, пять пяти, шесть, семь, восемь"),
    "hi": _numbered("एक, दो, तीन, चार, पांच पाँच, छह, सात, आठ, नौ, दस"),
}
ORDINALS = _numbered("first, second, third, fourth, fifth, sixth, seventh, eighth, ninth, tenth")
HAN_DIGITS = _numbered("零 〇, 一, 二 两 兩, 三, 四, 五, 六, 七, 八, 九", start=0)
HAN_POWERS = {"十": 10, "百": 100, "千": 1000}

MONTHS = _numbered(
    "january jan, february feb, march mar, april apr, may, june jun, july jul, august aug, "
    "september sep sept, october oct, november nov, december dec",
    "januar, februar, märz, april, mai, juni, juli, august, september, oktober, , dezember",
    "janvier, février, mars, avril, mai, juin, juillet, août, septembre, octobre, novembre, "
    "décembre",
    "enero, febrero, marzo, abril, mayo, junio, julio, agosto, septiembre, octubre, noviembre, "
    "diciembre",
    "janeiro, fevereiro, março, , maio, junho, julho, , setembro, outubro, novembro, dezembro",
    "gennaio, febbraio, , aprile, maggio, giugno, luglio, , settembre, ottobre, , dicembre",
    "januari, februari, maart, , mei, , , augustus",
    "जनवरी, फरवरी, मार्च, अप्रैल, मई, जून, जुलाई, अगस्त, सितंबर, अक्टूबर, नवंबर, दिसंबर",
    "января, февраля, марта, апреля, мая, июня, июля, августа, сентября, октября, ноября, декабря",
)
WEEKDAYS = _numbered(
    "monday, tuesday, wednesday, thursday, friday, saturday, sunday",
    "mondays, tuesdays, wednesdays, thursdays, fridays, saturdays, sundays",
    "montag, dienstag, mittwoch, donnerstag, freitag, samstag, sonntag",
    "lundi, mardi, mercredi, jeudi, vendredi, samedi, dimanche",
    "lunes, martes, miércoles, jueves, viernes, sábado, domingo",
)
PERIODS = _numbered(
    "hour hourly, day daily, week weekly, month mo monthly, quarter quarterly, "
    "year yr annum yearly annually",
    "stunde stündlich, tag täglich, woche wöchentlich, monat monatlich, , jahr jährlich",
    "घंटा, 日 天 दिन, 周 週 सप्ताह, 月 माह महीना, , 年 वर्ष साल",
    "heure, jour, semaine, mois, , an",
    "hora, día dia, semana, mes mês mensualmente, , año ano anualmente",
)
