"""Turns the vectors of pages into the probabilities of labels, rounding wherever the library does."""

import math
from typing import NamedTuple

import numpy as np

from ...text.kernel import Ints, Singles, helper, inlined, kernel
from .file_format import UNFILLED_COUNT, DenseMatrix, Loss, ModelFile

# The library adds this to a probability before it takes the logarithm, and never takes it off again.
_SMOOTHING = 1e-5
# One-vs-all and negative sampling look the sigmoid up in a table with so many steps between these limits.
_SIGMOID_STEPS = 512
_SIGMOID_LIMIT = 8


class Output(NamedTuple):
    loss: int
    # [dimension, label], so that the sums for all labels grow side by side.
    weights: Singles
    # A factor for each label's sum.
    norms: Singles
    # For hierarchical softmax, the two children of each inner node. Those are numbered on from the labels.
    children: Ints

    @staticmethod
    def of(model: ModelFile) -> Output:
        labels = np.arange(len(model.labels))
        if isinstance(model.output, DenseMatrix):
            weights, norms = model.output.values, np.ones(len(labels), np.float32)
        else:
            weights, norms = model.output.directions(labels), model.output.norms(labels)
        has_tree = model.shape.loss == Loss.HIERARCHICAL_SOFTMAX
        children = _huffman_tree([label.frequency for label in model.labels] if has_tree else [])
        return Output(model.shape.loss, weights.T.copy(), norms, children)


def _huffman_tree(frequencies: list[int]) -> Ints:
    """Return the children of each inner node. The labels are in order of falling frequency."""
    label_count = len(frequencies)
    counts = frequencies + [UNFILLED_COUNT] * label_count
    children = np.zeros((max(label_count - 1, 0), 2), np.int64)
    rarest_label = label_count - 1
    rarest_node = label_count
    for inner, pair in enumerate(children):
        for side in range(2):
            if rarest_label >= 0 and counts[rarest_label] < counts[rarest_node]:
                pair[side] = rarest_label
                rarest_label -= 1
            else:
                pair[side] = rarest_node
                rarest_node += 1
        counts[label_count + inner] = counts[pair[0]] + counts[pair[1]]
    return children


def label_probabilities(output: Output, vectors: Singles) -> Singles:
    """Return a row for each vector, with the probability of each label."""
    label_count = len(output.norms)
    probabilities = np.empty((len(vectors), label_count), np.float32)
    _predict(output, vectors, np.empty(2 * label_count, np.float32), probabilities)
    return probabilities


@kernel
def _predict(output: Output, vectors: Singles, node_scores: Singles, probabilities: Singles) -> None:
    for page in range(len(vectors)):
        scores = probabilities[page]
        _multiply(output, vectors[page], scores)
        if output.loss == Loss.HIERARCHICAL_SOFTMAX:
            _descend_tree(output.children, scores, node_scores)
        elif output.loss == Loss.SOFTMAX:
            _softmax(scores)
        else:
            for label in range(len(scores)):
                scores[label] = _exp(_smoothed_log(_tabled_sigmoid(scores[label])))


@helper
def _multiply(output: Output, vector: Singles, scores: Singles) -> None:
    for label in range(len(scores)):
        scores[label] = 0
    for dimension in range(len(vector)):
        weights = output.weights[dimension]
        value = vector[dimension]
        for label in range(len(scores)):
            scores[label] += weights[label] * value
    for label in range(len(scores)):
        scores[label] *= output.norms[label]


@inlined
def _softmax(scores: Singles) -> None:
    highest = scores[0]
    for score in scores:
        highest = max(highest, score)
    total = np.float32(0)
    for label in range(len(scores)):
        scores[label] = _exp(scores[label] - highest)
        total += scores[label]
    for label in range(len(scores)):
        scores[label] = _exp(_smoothed_log(scores[label] / total))


@inlined
def _descend_tree(children: Ints, scores: Singles, node_scores: Singles) -> None:
    """Replace the scores of the inner nodes with the probabilities of the labels."""
    label_count = len(scores)
    # The library does not follow a branch that is less likely than this, and reports none of its labels.
    lowest = _smoothed_log(np.float32(0))
    root = 2 * label_count - 2
    node_scores[root] = 0
    for inner in range(label_count - 2, -1, -1):
        left, right = children[inner, 0], children[inner, 1]
        above = node_scores[label_count + inner]
        if above < lowest:
            node_scores[left] = node_scores[right] = above
        else:
            to_right = _sigmoid(scores[inner])
            node_scores[left] = above + _smoothed_log(np.float32(1) - to_right)
            node_scores[right] = above + _smoothed_log(to_right)
    for label in range(label_count):
        scores[label] = 0 if node_scores[label] < lowest else _exp(node_scores[label])


@inlined
def _sigmoid(score: np.float32) -> np.float32:
    return np.float32(1) / (np.float32(1) + _exp(-score))


@inlined
def _tabled_sigmoid(score: np.float32) -> np.float32:
    if abs(score) > _SIGMOID_LIMIT:
        return np.float32(score > 0)
    step_size = 2 * _SIGMOID_LIMIT / _SIGMOID_STEPS
    step = np.floor((score + np.float32(_SIGMOID_LIMIT)) / step_size)
    return np.float32(1 / (1 + np.float64(_exp(np.float32(_SIGMOID_LIMIT - step * step_size)))))


@inlined
def _exp(value: np.float32) -> np.float32:
    # Rounding the double gives the same on every machine, which the C library's function for floats may not.
    return np.float32(math.exp(np.float64(value)))


@inlined
def _smoothed_log(probability: np.float32) -> np.float32:
    return np.float32(math.log(probability + _SMOOTHING))
