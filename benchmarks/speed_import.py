"""What TextAttack's import adds to that of a victim. With --eager, advbench defers none of it."""

import importlib
import sys
import time

from advbench.models import textattack_access


def seconds_for(*modules: str) -> float:
    started = time.perf_counter()
    for name in modules:
        textattack_access.import_textattack() if name == "textattack" else importlib.import_module(name)
    return time.perf_counter() - started


if __name__ == "__main__":
    if is_eager := "--eager" in sys.argv:
        textattack_access._SELDOM_USED = ()
    victim = seconds_for("transformers.models.auto.tokenization_auto", "transformers.models.bert.modeling_bert")
    flair, rest = seconds_for("flair"), seconds_for("textattack")
    side = "eager" if is_eager else "advbench"
    print(f"  {side:9} torch and transformers {victim:.1f} s, then flair {flair:.1f} s, then TextAttack {rest:.1f} s")
