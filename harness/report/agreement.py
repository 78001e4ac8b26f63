"""The result of `agreement`, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from harness.report.text import columns, count, figure, interval

_NAMES = {
    "krippendorff_alpha": "Krippendorff's alpha (ordinal)",
    "cohen_kappa": "Cohen's kappa",
    "fleiss_kappa": "Fleiss' kappa",
    "icc_1_1": "ICC(1,1)",
    "n_eff": "Kish n_eff, from errors",
    "n_eff_proxy": "n_eff proxy, from votes",
}


def _value(holder: Mapping[str, Any], name: str, form: str = ".2f") -> str:
    return f"undefined: {holder['reasons'][name]}" if holder[name] is None else figure(holder[name], form)


def agreement_lines(result: Mapping[str, Any]) -> Iterator[str]:
    judges, labels = result["judges"], result["labels"]
    compared = f"{result['compared_items']} scored by two or more"
    yield f"{count(result['items'], 'item')}, {count(len(judges), 'judge')}; {compared}.\n"
    unused = "n_eff_proxy" if labels else "n_eff", "fleiss_kappa" if len(judges) <= 2 else "cohen_kappa"
    yield from columns(
        [(title, _value(result, name)) for name, title in _NAMES.items() if name not in unused]
    )
    repeated = any(judge["repeated_items"] for judge in judges.values())
    table = [["judge", "items", "mean", "lean"]]
    table[0] += ["own ICC(1,1)"] if repeated else []
    table[0] += ["kappa against labels"] if labels else []
    for name, judge in judges.items():
        table.append([name, str(judge["items"]), figure(judge["mean"]), figure(judge["lean"], "+.2f")])
        table[-1] += [_value(judge, "icc_1_1")] if repeated else []
        table[-1] += [_value(judge["labels"], "cohen_kappa")] if labels else []
    if judges:
        yield "\n".join(["", *columns(table)])
    if labels:
        yield f"\nThe panel against {count(labels['items'], 'label')}: kappa {_value(labels, 'cohen_kappa')}."
        if labels["unanimous"]:
            bounds = interval(labels["unanimous_wrong_interval"], ".0%")
            missed = f"{labels['unanimous_wrong']} of {labels['unanimous']}"
            yield f"Where it was unanimous, it missed the label {missed} times {bounds}."
    if result["disputed"]:
        yield "\nThe judges disagree most on:"
        for item in result["disputed"]:
            scores = ", ".join(f"{name} {score:g}" for name, score in item["scores"].items())
            yield f"  {item.get('place', item['item'])}: {scores}  {item.get('output', '')}".rstrip()
    yield "\n" + "\n".join(result["notes"])
