"""A multilayer perceptron on the compiled engine, in place of its library's forward pass."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from basicgym_cli.core import features
from basicgym_cli.core.contracts import Inputs
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.run_mode import COMPILED, ON_ARRAYS, RunMode
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.dense import TILE
from basicgym_cli.numerics.layers import constant
from basicgym_cli.numerics.network import Branches, UnusableLayers
from basicgym_cli.policies.bases.model import Forward, probes
from basicgym_cli.policies.bases.translate.chains import NotAPerceptron, per_value

_BLOCK_VALUES = 1 << 20  # inputs at a time; as one-hot vectors, all rows could fill the memory


def perceptron(spec: EnvSpec, outputs: Sequence[Any]) -> Forward:
    """Runs each output, a chain or a constant, on the observation as one vector."""
    size, fields = features.vector_size(spec.fields), spec.fields

    def as_chain(output: Any) -> Any:
        if isinstance(output, list):
            return output
        return [constant(np.broadcast_to(per_value(output), spec.actions.size), size)]

    branches = Branches(list(map(as_chain, outputs)), size)
    block = max(TILE, _BLOCK_VALUES // size)

    def forward(inputs: Inputs) -> list[Array]:
        arrays, starts = features.by_row(fields, inputs.obs), range(0, inputs.lanes or 1, block)
        blocks = ([array[start : start + block] for array in arrays] for start in starts)
        results = [branches(features.vector(fields, some).T) for some in blocks]
        return [np.hstack(parts) for parts in zip(*results, strict=True)]

    return forward


def _agree(ours: Array, theirs: Array, discrete: bool) -> bool:
    if ours.shape != theirs.shape:
        return False
    if discrete:  # logits may differ by a constant, and a tiny probability has no exact logarithm
        ours, theirs = (np.exp(scores - scores.max(axis=0)) for scores in (ours, theirs))
    return np.allclose(ours, theirs, rtol=1e-2, atol=1e-2 if discrete else 1e-4)


def fastest(
    spec: EnvSpec, library: Forward, translate: Callable[[], Forward]
) -> tuple[Forward, RunMode]:
    """Our kernel if the model translates and then answers as its library does, or else that."""
    try:
        compiled = translate()
    except NotAPerceptron, UnusableLayers:
        return library, ON_ARRAYS
    examples = probes(spec)
    pairs = zip(compiled(examples), library(examples), strict=True)
    if all(_agree(ours, theirs, spec.actions.discrete) for ours, theirs in pairs):
        return compiled, COMPILED
    return library, ON_ARRAYS
