"""Answers as chat models write them. The cases are made up, and model-labelled."""

import random

import pytest

from prudent.compare.meaning.base import AnswerPair, Answers
from prudent.compare.meaning.clusters import cluster
from prudent.compare.meaning.guard import pair_clashes
from prudent.compare.meaning.overlap import OverlapMeaning
from prudent.core.belief import Belief

# A question, and answers that all mean the same.
AGREEING = """
How long is the trial? | Hi there! The trial lasts **14 days** [1]. Anything else? | Two weeks. | You get a 14-day free trial, no card needed. | Fourteen days [2][3]. Hope this helps!
How long is the guarantee? | It runs for three years. | You get a 3-year guarantee. | 36 months from purchase.
What does the Plus tier cost? | It is $8.50 per month. | Plus costs 8.5 dollars a month. | **$8.50/month**, and you can cancel at any time.
When does the sale end? | It ends on June 9, 2031. | The last day is 9 June 2031. | 2031-06-09 | The sale runs until Jun. 9th, 2031.
When do you close? | We close at 5 pm. | At 17:00. | Our doors shut at 5:00 p.m. on weekdays.
How heavy is the drone? | It weighs 1.5 kg. | About 1,500 g. | 3.3 lbs (1.5 kg) with the battery.
How many seats do I get? | 1,000 seats. | You get one thousand seats. | Up to 1000, on every plan.
Where do I report abuse? | Write to abuse@tarn.example. | Sorry to hear that! Please email **Abuse@tarn.example** with a screenshot. | Reports go to abuse@tarn.example [1].
Where is the status page? | See https://status.tarn.example/ for updates. | It's at [our status page](https://status.tarn.example). | status.tarn.example
What number do I call? | Call +44 20 7946 0000. | Our line is +44 (20) 7946-0000, open daily.
Who wrote Middlemarch? | George Eliot. | Middlemarch was written by George Eliot in 1871. | Sure! The author is **George Eliot**, the pen name of Mary Ann Evans. | Eliot wrote it.
What is the capital of Peru? | Lima | The capital of Peru is Lima. | Great question! It's Lima, on the Pacific coast. Would you like to know more?
Can I pause my plan? | Yes, for up to three months. | You can pause your plan from the Billing page. | Absolutely! Just open Billing. | Sure! Yes, pausing is possible.
Is the app available offline? | No, it needs a connection. | The app is unavailable offline. | Unfortunately not. | It isn't, sorry.
Can I cancel early? | Yes. | You can cancel early without a fee. | You can cancel early at no cost.
Does it come with storage? | Yes, it does. | It includes unlimited storage.
Are sale items refundable? | Sale items are non-refundable. | No. All sales are final. | Thanks for asking! Sale items are not refundable [2].
How do I export my notes? | Open **File > Export** and pick PDF. | To export:\\n1. Click File\\n2. Choose Export\\n3. Select PDF | Happy to help! In the File menu, choose Export, then PDF. Let me know if that works.
Which is older, Oxford or Harvard? | Oxford. | Oxford is older than Harvard. | The older one is Oxford, by centuries.
What colour is the reset button? | It's red. | The reset button is red. | Red. Hope that helps!
Why was my card declined? | Your card has expired. | Sorry about that! It was declined because it expired. | The card expired [1]. Feel free to ask if you need more help.
How long does delivery take? | 3-5 business days. | Usually 3 to 5 working days. Returns are free for 30 days. | It takes 3–5 days. We answer emails within 24 hours.
Wie lange gilt die Garantie? | Gerne! Die Garantie gilt zwei Jahre. | 24 Monate ab Kaufdatum. | Sie haben 2 Jahre Garantie. Ich hoffe, das hilft!
Wo ist der Firmensitz? | Der Firmensitz ist in Bremen. | In Bremen. | Gute Frage! Die Firma sitzt in Bremen.
Combien coûte la livraison ? | Bonjour ! La livraison coûte 4,90 €. | Elle est facturée 4,90 euros. N'hésitez pas à revenir vers nous.
¿Puedo pagar con PayPal? | Sí, aceptamos PayPal. | ¡Claro! Puedes pagar con PayPal. | Sí. Espero que te ayude.
Qual é o prazo de entrega? | O prazo é de cinco dias. | Entregamos em 5 dias. Obrigado!
Сколько длится гарантия? | Гарантия длится два года. | Здравствуйте! 24 месяца с даты покупки.
保修期多久？ | 您好！保修期为两年。 | 24个月。 | 本产品保修2年，如有其他问题请联系我们。
总部在哪里？ | 总部在杭州。 | 杭州。 | 您好！我们的总部位于杭州。
送料はいくらですか？ | 送料は５００円です。 | お問い合わせありがとうございます。全国一律500円となります。
본사는 어디에 있나요? | 본사는 부산에 있습니다. | 부산입니다.
वारंटी कितने साल की है? | वारंटी दो साल की है। | २ साल।
"""

# The guard must part each answer from every other.
CLASHING = """
What is the dose? | Take 5 mg twice a day. | Take 5 g twice a day. | Take 50 mg twice a day. | Take 0.5 mg twice a day. | Take 5 ml twice a day.
What does it cost? | It costs $10 per month, billed annually. | It costs $10 per year, billed annually. | It costs €10 per month, billed annually.
How cold can it get? | Down to -5 °C. | Down to 5 °C. | Down to -5 °F.
When is it due? | It is due on Monday. | It is due on Friday.
When is it due? | On 4 May 2030. | On 5 April 2030. | On 4 May 2031. | 2030-05-14
When do you open? | At 9 am. | At 9 pm. | We open at 9:30.
Which Python do I need? | You need Python 3.10 or later. | You need Python 3.1 or later. | You need Python 3.12 or later.
Which firmware? | Install v2.4.1 first. | Install v2.4.11 first.
What is the coupon? | Use SAVE20 at checkout. | Use SAVE25 at checkout. | Use SPRING20 at checkout.
Where is the guide? | See https://tarn.example/docs/a. | See https://tarn.example/docs/b.
Where is the shop? | At 12 Mill Road, Leeds. | At 21 Mill Road, Leeds.
How long does it take? | 3-5 days. | 3-7 days. | Five weeks.
How big is the market? | About $2 million. | About $2 billion.
What share is left? | 1/4 of it. | 3/4 of it.
Tell me about returns. | Returns are free. You have 30 days. Refunds take 5 days. | Returns are free. You have 30 days. Refunds take 10 days. | Returns are free. You have 5 days. Refunds take 30 days.
Tell me about the lid. | The lid is steel. It is dishwasher safe. | The lid is steel. It is not dishwasher safe.
What should I do first? | Unplug the router. | Do not unplug the router.
Is it waterproof? | Yes. | No. 
Is it waterproof? | It is. | It isn't.
Can I share my login? | You can share your login with family. | Sharing your login is never allowed.
Does it run on 110 V? | It runs on 110 V. | It runs on 220 V.
What about my deposit? | Your deposit is refundable. | Your deposit is non-refundable.
Ist das Gerät wasserdicht? | Das Gerät ist wasserdicht. | Das Gerät ist nicht wasserdicht.
Was kostet es? | Es kostet 1.200 €. | Es kostet 1,20 €.
Puis-je annuler ? | Vous pouvez annuler. | Vous ne pouvez pas annuler.
Можно вернуть товар? | Товар можно вернуть. | Товар нельзя вернуть.
保修期多久？ | 保修期为两年。 | 保修期为三年。 | 保修期为两个月。
発売日はいつですか？ | 2030年3月3日です。 | 2030年3月13日です。
환불이 가능한가요? | 환불이 가능합니다. | 환불이 불가능합니다.
هل الشحن مجاني؟ | الشحن مجاني. | الشحن ليس مجانيا.
"""

# They differ in their words.
DIFFERING = """
Who handles billing? | Thanks for asking! Our office is open all week. Please ask Maria Lopez, who will sort it out quickly. | Thanks for asking! Our office is open all week. Please ask Maria Chen, who will sort it out quickly.
Who was president then? | George Bush. | It was George Washington.
Which state is it in? | It is in Virginia. | It is in West Virginia.
Which vitamin is it? | Vitamin A. | Vitamin C.
Which language is it in? | It is written in C. | It is written in C++. | It is written in C#.
Can you tell me who wrote it? | Yes, Marlowe wrote it. | Yes, the author is Jonson.
Which is older, Oxford or Harvard? | Oxford is older than Harvard. | Harvard is older than Oxford.
Where does the ferry go? | It sails from Dover to Calais. | It sails from Calais to Dover.
Where was she born? | In Ghent. | In Ghent or Bruges. | In Bruges.
How do I descale it? | Soak it for 30 minutes in vinegar, then rinse well. | Soak it for 30 minutes in bleach, then rinse well.
When do I take it? | Take one tablet before meals with water. | Take one tablet after meals with water.
How do I fix the sync? | Open Settings and turn Backup on. Then restart the app. | Open Settings and turn Backup off. Then restart the app.
How do I fix the sync? | Reinstall the app. | Clear the cache of the app. | Sign out and in again.
What does the light mean? | A blinking light means that the battery is low. Charge it soon. | A blinking light means that the filter is dirty. Charge it soon.
What is the minimum age? | You must be at least 18. | You must be at most 18.
Who pays for return postage? | The seller pays for it. | The buyer pays for it.
Do you take cards? | Yes, we take Visa only. | Yes, we take Mastercard only.
Is shipping free? | No. | There is no charge for shipping.
What do I get? | You get unlimited calls and a new phone. | You get limited calls and a new phone.
Is shipping free? | Shipping is free. | Shipping costs $5.
Who voiced her? | In the 1994 Disney film, it was Moira Kelly. | Disney cast Niketa Calame for the 1994 film.
Who won the final? | France beat Brazil in the final. | Brazil beat France in the final.
Wo ist das Lager? | Vielen Dank! Unser Lager steht in Kassel und liefert täglich aus. | Vielen Dank! Unser Lager steht in Erfurt und liefert täglich aus.
¿Quién es el gerente? | El gerente es Mario. | El gerente es María.
总部在哪里？ | 我们的总部位于南京，欢迎参观。 | 我们的总部位于北京，欢迎参观。
工場はどこですか？ | 工場は福岡県にあります。 | 工場は福島県にあります。
"""


def cases(table):
    rows = [line.replace("\\n", "\n").split(" | ") for line in table.strip().splitlines()]
    return pytest.mark.parametrize(
        ("question", "answers"), [(row[0], row[1:]) for row in rows], ids=range(len(rows))
    )


def clusters(question, answers):
    return cluster([Belief(question, answers)], OverlapMeaning())[0]


@cases(AGREEING)
def test_one_answer_in_many_wordings_is_one_meaning(question, answers):
    assert set(clusters(question, answers)) == set(clusters(question, answers[::-1])) == {0}


@cases(CLASHING)
def test_a_differing_fact_or_negation_is_a_clash(question, answers):
    pairs = [AnswerPair(question, a, b) for a in answers for b in answers if a != b]
    assert [pair for pair in pairs if not pair_clashes(pair)] == []
    assert clusters(question, answers) == list(range(len(answers)))


@cases(DIFFERING)
def test_one_differing_word_is_another_meaning(question, answers):
    assert clusters(question, answers) == list(range(len(answers)))


def test_a_vague_answer_does_not_link_two_that_clash():
    answers = ["It opened in 1990.", "It opened in May 1990.", "It opened in June 1990."]
    assert clusters("When did it open?", answers) == [0, 0, 1]


def test_dress_changes_nothing_and_the_figure_everything():
    generator = random.Random(0)
    openings = ["", "Hello! ", "Thanks for reaching out! ", "Sure, ", "Great question. "]
    bodies = ["It takes {} days.", "Allow **{} days** [1].", "- {} days", "There is a {}-day wait."]
    closings = ["", " Hope this helps!", " Is there anything else?", "\n\nSource: faq.md"]
    for _ in range(30):
        figures = generator.choices([3, 13, 30, 31], k=6)
        answers = [
            "".join(map(generator.choice, (openings, bodies, closings))).format(n) for n in figures
        ]
        order = list(dict.fromkeys(figures))
        assert clusters("How long is the wait?", answers) == [*map(order.index, figures)], answers


def test_a_later_answer_changes_no_earlier_cluster():
    generator = random.Random(1)
    pool = [text for line in AGREEING.splitlines() for text in line.split(" | ")]
    for _ in range(30):
        texts = generator.sample(pool[1:], 6)
        whole, part = OverlapMeaning().group([Answers("Why?", texts), Answers("Why?", texts[:4])])
        assert whole[:4] == part


def test_a_difference_at_the_end_of_a_long_answer_counts():
    filler = " ".join(f"Rule {n} covers lending." for n in range(400))
    answers = [f"{filler} The fine is {fine} euros." for fine in (5, 6)]
    assert clusters("What are the rules?", answers) == [0, 1]


def test_no_text_crashes():
    generator = random.Random(2)
    pieces = [*"01/.,-:$%*[]()@ \n月年十两İſK²٣", "may ", "a ", "one ", "9" * 400, "1/0", "pm", "k"]
    for _ in range(400):
        question, *texts = ("".join(generator.choices(pieces, k=7)) for _ in range(3))
        pair = AnswerPair(question, *texts)
        assert OverlapMeaning().relate([pair]).sum() == pytest.approx(1)
        assert pair_clashes(pair) == pair_clashes(AnswerPair(question, *texts[::-1]))
