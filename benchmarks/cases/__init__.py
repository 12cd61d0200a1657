"""One study for each feature, at a small size and a large one, in a module for each topic."""

from benchmarks.cases import (
    basics,
    distributions,
    equations,
    experiments,
    files,
    groups,
    noise,
    own_likelihood,
    regression,
)

TOPICS = {
    module.__name__.rpartition(".")[2]: module.CASES
    for module in (
        basics,
        distributions,
        files,
        experiments,
        groups,
        regression,
        noise,
        equations,
        own_likelihood,
    )
}
CASES = {name: case for cases in TOPICS.values() for name, case in cases.items()}
