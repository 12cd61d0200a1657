"""A study's results without the workflow."""

import occamflow
from occamflow.live import LiveResults


def stored(source):
    return occamflow.load(source).once(LiveResults)
