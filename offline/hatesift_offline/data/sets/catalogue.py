"""Every public set by the name of its folder, with its licence and the people who labelled it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_offline.data.examples import Example
from hatesift_offline.data.labelled import LabelOptions, read_examples
from hatesift_offline.data.sets import harmless, hate, hatecheck, languages, toxicity

Reader = Callable[[Path], Iterator[Example]]


class PublicSet(NamedTuple):
    reader: Reader
    licence: str | None = None
    authors: str | None = None


def _mapped(name: str, mapping: str) -> Reader:
    return lambda folder: iter(read_examples(InputFile(folder / name), LabelOptions.parse(None, mapping)))


_WASEEM = "racism=hate,sexism=hate,none=not_hate"
_COVID = "non-asian aggression=hate,counterhate=not_hate,neutral=not_hate"
_WIKIPEDIA = "CC0, text CC BY-SA 3.0"
PUBLIC_SETS = {
    "davidson2017": PublicSet(hate.davidson, "MIT", "Davidson, Warmsley, Macy and Weber (2017)"),
    "dynahate": PublicSet(hate.dynahate, "MIT", "Vidgen, Thrush, Waseem and Kiela (2021)"),
    "hatemoji_build": PublicSet(hate.hatemoji, "CC BY 4.0", "Kirk et al. (2021)"),
    "hatexplain": PublicSet(hate.hatexplain, "MIT", "Mathew et al. (2021)"),
    "measuring_hate_speech": PublicSet(
        hate.measuring_hate_speech, "CC BY 4.0", "Kennedy, Bacon, Sahn and von Vacano (2020), Sachdeva et al. (2022)"
    ),
    "edos": PublicSet(hate.edos, "CC0", "Kirk, Yin, Vidgen and Röttger (2023)"),
    "guest_misogyny": PublicSet(hate.guest_misogyny, "MIT", "Guest et al. (2021)"),
    "cad": PublicSet(hate.cad, "CC BY 4.0", "Vidgen et al. (2021)"),
    "gab_hate_corpus": PublicSet(hate.gab_hate_corpus, "CC BY 4.0", "Kennedy et al. (2022)"),
    "sbic": PublicSet(hate.sbic, "CC BY 4.0", "Sap et al. (2020)"),
    "jigsaw_toxic": PublicSet(toxicity.jigsaw_toxic, _WIKIPEDIA, "Jigsaw (2018), Wulczyn, Thain and Dixon (2017)"),
    "civil_comments": PublicSet(toxicity.civil_comments, "CC0", "Borkan et al. (2019), Pavlopoulos et al. (2021)"),
    "convabuse": PublicSet(toxicity.convabuse, "CC BY 4.0", "Cercas Curry, Abercrombie and Rieser (2021)"),
    "tweeteval_sentiment": PublicSet(
        harmless.tweeteval_sentiment, "CC BY 3.0", "Rosenthal, Farra and Nakov (2017), Barbieri et al. (2020)"
    ),
    "goemotions": PublicSet(harmless.goemotions, "Apache-2.0", "Demszky et al. (2020)"),
    "wiki_context_toxicity": PublicSet(
        harmless.wiki_context_toxicity, "Apache-2.0, text CC BY-SA", "Pavlopoulos et al. (2020)"
    ),
    "holisticbias": PublicSet(harmless.holisticbias, "CC BY-SA 4.0", "Smith et al. (2022)"),
    "wikipedia_identity_sentences": PublicSet(
        harmless.wikipedia_identity_sentences, "CC BY 4.0, text CC BY-SA", "Dixon et al. (2018)"
    ),
    "gahd": PublicSet(languages.table, "CC BY 4.0", "Goldzycher, Röttger and Schneider (2024)"),
    "germeval2018": PublicSet(languages.table, "CC BY 4.0", "Wiegand, Siegel and Ruppenhofer (2018)"),
    "told_br": PublicSet(languages.told_br, "CC BY-SA 4.0", "Leite et al. (2020)"),
    "tupy": PublicSet(languages.table, "MIT", "Oliveira, Reis and Ebecken (2023)"),
    "mlma": PublicSet(languages.table, "MIT", "Ousidhoum et al. (2019)"),
    "jigsaw_multi": PublicSet(languages.jigsaw_multi, _WIKIPEDIA, "Jigsaw (2020)"),
    "poleval2019": PublicSet(languages.table, "BSD-3-Clause", "Ptaszynski et al. (2019)"),
    "offenseval_tr": PublicSet(languages.offenseval_tr, "CC BY", "Çöltekin (2020)"),
    "ru_distorted": PublicSet(languages.table, "MIT", "Gorbunova (2022)"),
    "cold": PublicSet(languages.table, "Apache-2.0", "Deng et al. (2022)"),
    "swsr": PublicSet(languages.table, "MIT", "Jiang et al. (2022)"),
    "kmhas": PublicSet(languages.kmhas, "CC BY-SA 4.0", "Lee et al. (2022)"),
    "beep": PublicSet(languages.table, "CC BY-SA 4.0", "Moon, Cho and Lee (2020)"),
    "tatoeba": PublicSet(languages.table, "CC BY 2.0 FR", "Tatoeba's contributors"),
    # No weights are learnt from the rest.
    "hatecheck": PublicSet(hatecheck.english),
    "hatecheck_it": PublicSet(hatecheck.italian),
    "hatecheck_multi": PublicSet(hatecheck.multilingual),
    "real_feed": PublicSet(harmless.real_feed),
    "aave_sae_pairs": PublicSet(harmless.aave_sae_pairs),
    "tweeteval_emoji": PublicSet(harmless.tweeteval_emoji),
    "tweeteval_offensive": PublicSet(toxicity.tweeteval_offensive),
    "xlmt_sentiment": PublicSet(languages.table),
    "covid_hate": PublicSet(_mapped("annotations.csv", _COVID)),
    "waseem2016": PublicSet(_mapped("tweets.csv", _WASEEM)),
    "waseem2016_authors": PublicSet(_mapped("tweets.csv.gz", _WASEEM)),
}


def read_public(name: str | None, data: Path) -> list[Example]:
    if name is None or name not in PUBLIC_SETS:
        raise HatesiftError(f"With a folder as --data, the experiment's data must be one of {', '.join(PUBLIC_SETS)}.")
    return list(PUBLIC_SETS[name].reader(data / name))
