"""The text that describes the ticked models."""

from collections.abc import Sequence

from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.spec import RESEARCH_ONLY


def describe(models: Sequence[Model]) -> str:
    paragraphs = []
    for model in models:
        card = model.spec.card
        lines = [f"{model.name}: {card.summary}", f"Not validated on: {card.not_validated_on}"]
        # The panel always shows the research notice, whatever a card says.
        paragraphs.append(
            "\n".join(lines if card.terms == RESEARCH_ONLY else [*lines, f"Terms: {card.terms}"])
        )
    return "\n\n".join(paragraphs)
