"""A result as a piece of HTML, which Jupyter shows in place of its text."""

from base64 import b64encode
from collections.abc import Mapping, Sequence

from jinja2 import Environment

from MultiModalSegLib.measures.volumes import StructureVolume
from MultiModalSegLib.messages import Note
from MultiModalSegLib.reports.page import Pictures

_TEMPLATE = """<div>
<div style="display: flex; flex-wrap: wrap; gap: 6px">
{% for picture in pictures %}<figure style="margin: 0; max-width: 300px">
<img src="data:image/jpeg;base64,{{ encoded(picture.jpeg) }}" alt="{{ picture.caption }}">
<figcaption><small>{{ picture.caption }}</small></figcaption></figure>
{% endfor %}</div>
<p>{% for title, colour in legend %}
<span style="color: rgb({{ colour | join(', ') }})">&#9632;</span> {{ title }}&emsp;
{% endfor %}</p>
<table><tr><th>Case</th>{% for name in names %}<th>{{ name }} (ml)</th>{% endfor %}</tr>
{% for case, own in cells.items() %}
<tr><td>{{ case }}</td>{% for name in names %}<td>{{ own.get(name, "-") }}</td>{% endfor %}</tr>
{% endfor %}</table>
{% for case, notes in to_look_at.items() %}{% for note in notes %}
<p><b>{{ case }}</b>: {{ note }}</p>
{% endfor %}{% endfor %}</div>"""


def result_html(
    volumes: Mapping[str, Sequence[StructureVolume]],
    to_look_at: Mapping[str, Sequence[Note]],
    pictures: Pictures | None,
) -> str:
    """Both mappings are by case."""
    cells = {
        case: {one.structure: f"{'at least ' if one.at_least else ''}{one.ml:.1f}" for one in own}
        for case, own in volumes.items()
    }
    template = Environment(autoescape=True).from_string(_TEMPLATE)
    return template.render(
        pictures=pictures.pictures if pictures else (),
        legend=pictures.legend if pictures else (),
        encoded=lambda jpeg: b64encode(jpeg).decode(),
        names=list(dict.fromkeys(name for own in cells.values() for name in own)),
        cells=cells,
        to_look_at=to_look_at,
    )
