"""Importing TextAttack without its downloads and its changes to the process."""

import importlib
import logging
import os
import sys
import warnings
from functools import cache
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

from advbench.core.environment import changed_environment
from advbench.core.files import scratch_folder
from advbench.core.imports import deferring
from advbench_runtime.stopwords import STOPWORDS

# TextAttack imports these at once, though each serves one part that few recipes have. bert_score brings matplotlib,
# which would list every font again each time, since TextAttack moves its cache.
_SELDOM_USED = ("bert_score", "jieba", "language_tool_python", "OpenHowNet", "pinyin")


@cache
def import_textattack() -> ModuleType:
    """Import TextAttack and return it. A plain import needs NLTK's download host, and silences existing loggers."""
    if "textattack" not in sys.modules:
        _import_quietly()
    logging.getLogger("textattack.shared.utils.install").addFilter(_is_not_about_model_class)
    return sys.modules["textattack"]


def _import_quietly() -> None:
    import nltk

    # Private and new each time: NLTK refuses data that other accounts can write, and homes may be read-only.
    scratch = scratch_folder()
    (scratch / "post_install_check_3").touch()
    for folder in (scratch / "corpora", scratch / "corpora" / "stopwords"):
        folder.mkdir(mode=0o700)
    stopwords = scratch / "corpora" / "stopwords" / "english"
    stopwords.touch(mode=0o600)
    stopwords.write_text("\n".join(sorted(STOPWORDS)), encoding="utf-8")
    nltk.data.path.append(str(scratch))

    # These read HF_HOME once, so they must do it before TextAttack points it at its own cache.
    for name in ("huggingface_hub.constants", "transformers.utils.hub", "datasets.config"):
        importlib.import_module(name)
    real_cache = os.environ.get("TA_CACHE_DIR", str(Path("~/.cache/textattack").expanduser()))
    with (
        changed_environment({"TA_CACHE_DIR": str(scratch)}),
        # TextAttack calls it, and it closes every handler. That cannot be undone, so it must not happen.
        patch("logging.config.dictConfig", lambda config: None),
        warnings.catch_warnings(action="ignore"),
        deferring(_SELDOM_USED),
    ):
        importlib.import_module("textattack")
    vars(sys.modules["textattack.shared.utils.install"])["TEXTATTACK_CACHE_DIR"] = real_cache


def _is_not_about_model_class(record: logging.LogRecord) -> bool:
    """TextAttack says at every build that it does not know the victim's class."""
    return "goal function" not in record.getMessage().lower()
