"""The stack: base learners on the training split, and the meta-learner on the development split."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import orjson
import xgboost
from gensim.models import Word2Vec
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import StandardScaler

from hatesift_models.arrays import Array, Weights
from hatesift_models.fusion import sigmoid
from hatesift_models.stack import BaseLearners, Stack, WordVectors, stems
from hatesift_offline.recipe import Stacking

FOLDS = 5
_RARE_WORD = 3  # also keeps one post's names and numbers out of the bundle
# How much the meta-learner may lean on the raw features, next to the base learners' margins.
_FEATURE_WEIGHTS = (0.003, 0.01, 0.03)
_RELUCTANCE = 60
_NEVER = -14  # log-odds of about one in a million


def fit_word_vectors(texts: Sequence[str], settings: Stacking, seed: int) -> WordVectors:
    """Skip-gram, on one thread and with a stable hash, so that a seed gives one result."""
    model = Word2Vec(
        vector_size=settings.word_dimensions,
        sg=1,
        min_count=_RARE_WORD,
        max_final_vocab=settings.vocabulary,
        seed=seed,
        workers=1,
        hashfxn=lambda word: zlib.crc32(word.encode()),
    )
    sentences = [stems(text) for text in texts]
    model.build_vocab(sentences)
    if not len(model.wv):
        return WordVectors([""], np.zeros((1, settings.word_dimensions)))
    model.train(sentences, total_examples=len(sentences), epochs=model.epochs)
    return WordVectors(model.wv.index_to_key, model.wv.vectors.astype(np.float16))


def fit_base_learners(features: Array, hate: Array, settings: Stacking, seed: int) -> BaseLearners:
    scaler = StandardScaler().fit(features)
    scaled = scaler.transform(features)
    # The hinge loss by averaged SGD is a linear SVM without liblinear's copy of the data in doubles.
    svm = SGDClassifier("hinge", alpha=0.01, average=True, random_state=seed).fit(scaled, hate)
    regression = LogisticRegression(C=0.003, max_iter=1000).fit(scaled, hate)
    linear = np.stack([_unscaled(model, scaler.mean_, scaler.scale_) for model in (svm, regression)])
    del scaled
    return BaseLearners(linear[:, :-1], linear[:, -1], **tree_table(fit_trees(features, hate, settings, seed)))


def fit_trees(features: Array, hate: Array, settings: Stacking, seed: int) -> xgboost.Booster:
    parameters = {
        "objective": "binary:logistic",
        "base_score": 0.5,  # a margin of zero, so the leaves alone make the prediction
        "max_depth": settings.tree_depth,
        "max_bin": 64,
        "eta": 0.1,
        "colsample_bytree": 0.3,
        "seed": seed,
    }
    return xgboost.train(parameters, xgboost.QuantileDMatrix(features, hate, max_bin=64), settings.trees)


def tree_table(booster: xgboost.Booster) -> Weights:
    trees = orjson.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    sizes = np.array([len(tree["left_children"]) for tree in trees])
    roots = np.cumsum(sizes) - sizes

    def column(name: str) -> Array:
        return np.concatenate([tree[name] for tree in trees])

    children = np.column_stack([column("left_children"), column("right_children")])
    return {
        "roots": roots,
        "feature": column("split_indices"),
        "threshold": column("split_conditions").astype(np.float32),
        "children": np.where(children < 0, np.arange(len(children))[:, None], children + roots.repeat(sizes)[:, None]),
    }


def fit_meta_learner(base: BaseLearners, features: Array, hate: Array, seed: int) -> tuple[Array, Array]:
    """Its weights, and its out-of-fold probabilities for the fusion to be fitted on."""
    inputs = np.hstack([base.predict(features), features]).astype(np.float64)
    scaler = StandardScaler().fit(inputs)
    is_feature = np.arange(inputs.shape[1]) >= inputs.shape[1] - features.shape[1]
    model, folds = LogisticRegression(max_iter=1000), StratifiedKFold(FOLDS, shuffle=True, random_state=seed)

    def attempt(feature_weight: float) -> tuple[Array, Array]:
        scale = scaler.scale_ / np.where(is_feature, feature_weight, 1)
        scaled = (inputs - scaler.mean_) / scale
        unseen = cross_val_predict(model, scaled, hate, cv=folds, method="predict_proba")[:, 1]
        return _unscaled(model.fit(scaled, hate), scaler.mean_, scale), unseen

    return min(map(attempt, _FEATURE_WEIGHTS), key=lambda result: log_loss(hate, result[1]))


def silent_stack(words: WordVectors, sentence_width: int) -> Stack:
    """One that never says hate: no weights, a single empty tree, and a low bias."""
    width = words.vectors.shape[1] + sentence_width
    leaf = np.zeros(1, np.int64)
    base = BaseLearners(
        np.zeros((2, width), "f"), np.zeros(2, "f"), leaf, leaf, np.zeros(1, "f"), np.zeros((1, 2), np.int64)
    )
    return Stack(words, base, np.append(np.zeros(3 + width), _NEVER).astype(np.float32))


def adapt_meta_learner(stack: Stack, features: Array, hate: Array, biases: Array) -> Stack:
    """Corrects the meta-learner's weights on the features. The penalty draws them to where they were, not to zero.

    `biases` are added to each post's log-odds before it is judged.
    """
    scaler = StandardScaler().fit(features)
    scaled = scaler.transform(features).astype(np.float64)
    before = np.hstack([stack.base.predict(features), features]) @ stack.meta[:-1] + stack.meta[-1] + biases

    def loss(change: Array) -> tuple[float, Array]:
        margins = before + scaled @ change
        value = np.logaddexp(0, margins).sum() - margins @ hate + _RELUCTANCE * change @ change / 2
        return value, scaled.T @ (sigmoid(margins) - hate) + _RELUCTANCE * change

    change = minimize(loss, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B").x / scaler.scale_
    meta = stack.meta.copy()
    meta[-1 - len(change) :] += np.append(change, -change @ scaler.mean_)
    return replace(stack, meta=meta)


def _unscaled(model: LogisticRegression | SGDClassifier, mean: Array, scale: Array) -> Array:
    """A linear model's weights for features as they come, with the bias last."""
    weights = model.coef_[0] / scale
    return np.append(weights, model.intercept_[0] - weights @ mean).astype(np.float32)
