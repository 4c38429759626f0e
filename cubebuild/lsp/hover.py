"""The Markdown of a hover."""

from collections.abc import Sequence

from cubebuild.lsp.checking.checker import VariantTypes
from cubebuild.lsp.reading.lookup import Found

_MOST_ROWS = 12
_MOST_TYPES = 6  # in one variant, as of an unrolled counter
_MOST_LABELS = 4


def hover_text(found: Found, variants: Sequence[VariantTypes]) -> str:
    symbol, rows = found.symbol, _types(found, variants)
    heading = symbol.detail or (symbol.name if rows else "")
    if len(rows) == 1 and heading == symbol.name:
        heading, rows = f"{heading}: {next(iter(rows))}", {}
    elif len(rows) == 1 and heading == f"{symbol.name}: {next(iter(rows))}":
        rows = {}
    lines = [f"- `{type}`" + (f" with {where}" if where else "") for type, where in list(rows.items())[:_MOST_ROWS]]
    lines += [f"- and {len(rows) - _MOST_ROWS} more"] * (len(rows) > _MOST_ROWS)
    return "\n\n".join(filter(None, [heading and f"```python\n{heading}\n```", "\n".join(lines), symbol.doc]))


def _types(found: Found, variants: Sequence[VariantTypes]) -> dict[str, str]:
    """Each type, and the variants that give it."""
    labels: dict[str, list[str]] = {}
    for subject in found.subjects:
        for label, of_spec, of_bodies in variants:
            if types := of_bodies.get(subject) or of_spec.get(subject):
                shown = " | ".join([*types[:_MOST_TYPES], *["..."] * (len(types) > _MOST_TYPES)])
                labels.setdefault(shown, []).append(label)
        if labels:
            break
    every = [label for each in labels.values() for label in each]
    return {type: _told_apart(own, every) if len(labels) > 1 else "" for type, own in labels.items()}


def _told_apart(own: list[str], every: list[str]) -> str:
    """`T=f16`, if all of these variants have that and no other does. Otherwise their labels."""
    pins = {label: label.split(", ") for label in every}
    common = [pin for pin in pins[own[0]] if all(pin in pins[label] for label in own)]
    for chosen in (*([pin] for pin in common), common):
        if chosen and sum(all(pin in pins[label] for pin in chosen) for label in every) == len(own):
            return ", ".join(chosen)
    named = list(dict.fromkeys(own))
    return "; ".join(named[:_MOST_LABELS]) + f"; and {len(named) - _MOST_LABELS} more" * (len(named) > _MOST_LABELS)
