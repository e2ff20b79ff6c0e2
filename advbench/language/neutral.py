"""Words and sentences that say nothing of any subject, opinion or claim, in several languages."""

from dataclasses import dataclass

from advbench.core.words import lower_case_words
from advbench.language.truisms import truisms


@dataclass(frozen=True)
class Neutral:
    """One language's words and sentences that say nothing."""

    fillers: list[str]
    """The language's commonest function words, which also serve to recognize it."""
    sentences: list[str]


def _neutral(fillers: str, sentences: str) -> Neutral:
    return Neutral(fillers.split(), sentences.split("|"))


ENGLISH = Neutral(["the", "and", "of", "a", "to", "it", "is", "that", "this", "with"], truisms())
LANGUAGES = (
    ENGLISH,
    _neutral(
        "der die das und ist ein zu ich den mit", "Dies ist der Text.|Eins und eins ist zwei.|Hier steht ein Satz."
    ),
    _neutral("le la les et est un une des ce du", "Voici le texte.|Un et un font deux.|Ceci est une phrase."),
    _neutral("el la los y es un una que de muy", "Este es el texto.|Uno y uno son dos.|Esto es una frase."),
    _neutral("il la di e è un una che per del", "Questo è il testo.|Uno più uno fa due.|Questa è una frase."),
    _neutral("o os e é um uma que de do da", "Este é o texto.|Um mais um são dois.|Isto é uma frase."),
    _neutral("de het een en van dat ik te op zijn", "Dit is de tekst.|Een en een is twee.|Hier staat een zin."),
    _neutral("и в на это что с как по он я", "Вот этот текст.|Один плюс один равно двум.|Здесь написано предложение."),
    _neutral("في من على و هذا أن إلى هو هذه كان", "هذا هو النص.|واحد زائد واحد يساوي اثنين.|هذه جملة مكتوبة."),
    _neutral("के है और में की यह का से को एक", "यह पाठ है।|एक और एक दो होते हैं।|यह एक वाक्य है।"),
    _neutral("的 是 了 这 在 和 我 个 有 一", "这是一段文字。|一加一等于二。|这里有一个句子。"),
    _neutral("の は を に が と で これ その です", "これは文章です。|一足す一は二です。|ここに文があります。"),
)


def language_of(text: str) -> Neutral:
    """Return the language whose function words or script `text` has most of, or English if there is no sign."""
    words, characters = lower_case_words(text), set(text.lower())

    def evidence(language: Neutral) -> tuple[int, int]:
        own_letters = {letter for letter in set("".join(language.sentences)) if letter.isalpha() and letter > "\u036f"}
        return sum(word in language.fillers for word in words), len(own_letters & characters)

    return max(LANGUAGES, key=evidence)
