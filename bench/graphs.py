"""The generated job graph that the benchmarks share."""

import random
from typing import Any

LAYERS = 40
SOURCES = 3


def job_name(layer: int, place: int) -> str:
    return f"job_{layer:02}_{place:06}"


def layered_document(jobs: int, scope: str = "dwh", seed: int = 1, span: int = 1) -> dict[str, Any]:
    """Jobs in 40 layers. Each writes one table and reads three from the `span` layers before; those
    of the first layer read tables that no job writes."""
    chance = random.Random(seed)
    width = max(jobs // LAYERS, SOURCES)

    def table(layer: int, place: int) -> str:
        schema = f"layer_{layer:02}" if layer >= 0 else "raw"
        return f"urn:postgres:{scope}:table:{schema}.table_{place:06}"

    def job(layer: int, place: int) -> dict[str, Any]:
        picks = chance.sample(range(min(span, max(layer, 1)) * width), SOURCES)
        return {
            "name": job_name(layer, place),
            "namespace": f"team_{place % 20}",
            "sources": [table(layer - 1 - pick // width, pick % width) for pick in picks],
            "destination": table(layer, place),
        }

    return {"jobs": [job(layer, place) for layer in range(LAYERS) for place in range(width)]}
