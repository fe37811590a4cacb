"""A model's card as Markdown."""

from MultiModalSegLib.models.spec import ModelSpec


def card_text(spec: ModelSpec) -> str:
    card = spec.card
    lines = [f"# {spec.task.title}: model card", "", card.summary, "", f"**{card.terms}**"]
    lines += ["", "## Not validated on", "", card.not_validated_on]
    if card.scores:
        lines += ["", "## Scores", "", "| Cases | Number | Structure | Mean Dice |", "|---|---|---|---|"]
        lines += [f"| {s.cases_from} | {s.cases} | {s.structure} | {s.dice:.3f} |" for s in card.scores]
    if card.training or card.data:
        lines += ["", "## Training", "", card.training, ""]
        for data in card.data:
            sentences = (data.name, data.credit, f"Terms: {data.terms}")
            lines.append("- " + " ".join(text.removesuffix(".") + "." for text in sentences))
    return "\n".join(lines).rstrip() + "\n"
