"""Cross-situational word learning: what words mean, from utterances paired with scenes."""

from importlib import import_module
from typing import Any

__version__ = "0.2.1"

# Names resolve on first use, so that importing the package loads neither torch, Ray nor gensim.
_HOMES = {
    "BayesianDecay": "lexicon.incremental.bayesian_decay",
    "CaptionByCaption": "meanings.own",
    "Captions": "data.captions",
    "Condition": "data.conditions",
    "Contrastive": "meanings.contrastive",
    "Cooccurrence": "lexicon.baselines.association",
    "Decay": "lexicon.incremental.decay",
    "Explanation": "core.explanation",
    "Families": "lexicon.families.learner",
    "Fazly": "lexicon.incremental.fazly",
    "Features": "data.features",
    "Grounded": "meanings.grounded",
    "GuessAndTest": "lexicon.incremental.guess_and_test",
    "InputError": "core.errors",
    "Integrated": "lexicon.incremental.integrated",
    "Intentional": "lexicon.intentional.model",
    "Kachergis": "lexicon.incremental.kachergis",
    "KachergisSampling": "lexicon.incremental.kachergis",
    "LexiconLearner": "lexicon.learner",
    "Might": "lexicon.incremental.might",
    "Monoling": "meanings.monoling",
    "MutualInformation": "lexicon.baselines.association",
    "ObjectGivenWord": "lexicon.baselines.association",
    "ProposeButVerify": "lexicon.incremental.propose_but_verify",
    "Pursuit": "lexicon.incremental.pursuit",
    "TrialByTrial": "lexicon.incremental.own",
    "Range": "core.ranges",
    "RescorlaWagner": "lexicon.incremental.rescorla_wagner",
    "Responses": "data.responses",
    "Situation": "data.situations",
    "Situations": "data.situations",
    "Social": "lexicon.intentional.social",
    "Test": "data.conditions",
    "Transcript": "data.transcripts",
    "Translation": "lexicon.baselines.translation",
    "VectorLearner": "meanings.vector_learner",
    "Visual": "meanings.visual",
    "WholeCorpus": "lexicon.own",
    "Word2Vec": "meanings.word2vec",
    "WordGivenObject": "lexicon.baselines.association",
    "acquisition": "experiments.acquisition.single",
    "check_learner": "testing",
    "compare_similarity": "evaluation.similarity",
    "design": "data.synthetic.designs",
    "estimate_parameters": "people.fitting",
    "extract": "experiments.extract",
    "fetch": "data.datasets.catalogue",
    "figures": "report.page",
    "find_photos": "experiments.naming",
    "fit_parameters": "experiments.human.search",
    "fit_responses": "people.fitting",
    "held_out_likelihood": "lexicon.intentional.analyses.held_out",
    "hold_out": "data.held_out",
    "inspect": "experiments.inspection",
    "load": "registry",
    "name_photos": "experiments.naming",
    "plan": "experiments.runner",
    "read_benchmark": "data.readers.benchmarks",
    "read_captions": "data.readers.captions",
    "read_choices": "data.readers.choices",
    "read_concreteness": "data.readers.concreteness",
    "read_conditions": "data.readers.conditions",
    "read_features": "data.readers.features",
    "read_lexicon": "data.readers.lexicons",
    "read_metrics": "storage.run_results",
    "read_responses": "data.readers.responses",
    "read_situations": "data.readers.situations",
    "read_tables": "storage.run_results",
    "read_transcript": "data.readers.transcripts",
    "read_vectors": "data.readers.vectors",
    "run": "experiments.runner",
    "score_accuracy": "evaluation.accuracy",
    "score_forced_choice": "evaluation.forced_choice",
    "score_lexicon": "evaluation.links",
    "score_new_words": "evaluation.new_words",
    "score_production": "evaluation.production",
    "score_referents": "evaluation.links",
    "score_retrieval": "evaluation.retrieval",
    "score_rivals": "lexicon.intentional.analyses.rivals",
    "score_similarity": "evaluation.similarity",
    "simulate_caregiver": "data.synthetic.caregiver",
    "simulate_responses": "people.simulation",
    "stage": "data.synthetic.staging",
    "status": "experiments.status",
    "tokenise": "data.text",
    "write_report": "report.page",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crosssit' has no attribute {name!r}")
    return getattr(import_module(f"crosssit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
