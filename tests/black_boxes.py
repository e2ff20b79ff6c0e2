"""A toy spam filter, and short ways to open and ask a model that can only be queried."""

import numpy as np
from scipy.special import softmax

from advbench.models.black_box.settings import ServiceSettings
from advbench.models.finding import identify
from advbench.models.model import Access
from mock_service import hugging_face

PROBES = [("win cash now",), ("see you at lunch",), ("win a prize",)]
TEXTS = [("hello",), ("win big",)]
SPAM = [0.2, 0.9]


def spam(text):
    return 0.9 if "win" in text else 0.2


def both(texts):
    return [[1 - spam(text), spam(text)] for text in texts]


def each(function):
    return lambda texts: [function(text) for text in texts]


def find(model, allow_pickle=False, **settings):
    return identify(
        model, Access(ServiceSettings.parse({"requests_per_minute": 1e6} | settings, "service"), allow_pickle)
    )


def load(model, probes=PROBES, **settings):
    return find(model, **settings).load(probes)


def logits(predictor, texts=TEXTS):
    return predictor.checked_logits(texts, np.random.default_rng(0))


def probabilities(predictor, texts=TEXTS):
    return softmax(logits(predictor, texts), axis=1)


def fitted(estimator, texts, labels, **options):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline

    return make_pipeline(TfidfVectorizer(**options), estimator).fit(texts, labels)


FILTER = hugging_face(both, ["ham", "spam"])
