"""A question and its answer in each of several languages."""

TALKS = {
    "en": ("What is the capital of Peru?", "The capital is Lima."),
    "de": ("Was ist die Hauptstadt von Peru?", "Die Hauptstadt ist Lima."),
    "fr": ("Quelle est la capitale du Pérou ?", "La capitale est Lima."),
    "es": ("¿Cuál es la capital de Perú?", "La capital es Lima."),
    "it": ("Qual è la capitale del Perù?", "La capitale è Lima."),
    "pt": ("Qual é a capital do Peru?", "A capital é Lima."),
    "nl": ("Wat is de hoofdstad van Peru?", "Het antwoord is Lima."),
    "ru": ("Какая столица у Перу?", "Столица Перу — это Лима."),
    "zh": ("秘鲁的首都是哪里？", "秘鲁的首都是利马。"),
    "ja": ("ペルーの首都はどこですか？", "首都はリマです。"),
    "ko": ("페루의 수도는 어디입니까?", "수도는 리마입니다."),
    "hi": ("पेरू की राजधानी क्या है?", "राजधानी लीमा है।"),
    "ar": ("ما هي عاصمة بيرو؟", "عاصمة بيرو هي ليما."),
    "fi": ("Mikä on Perun pääkaupunki?", "Pääkaupunki on Lima."),
    "uk": ("Яка столиця у цієї країни?", "Столицею цієї країни є Ліма."),
    "fa": ("پایتخت پرو کجاست؟", "پایتخت پرو شهر لیما است."),
    "el": ("Ποια είναι η πρωτεύουσα;", "Η πρωτεύουσα είναι η Λίμα."),
}
