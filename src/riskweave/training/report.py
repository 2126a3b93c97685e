"""The evaluation as one HTML page, with no scripts and nothing to fetch."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, floor, log10

from jinja2 import Environment, PackageLoader, StrictUndefined

from riskweave.training.evaluation import Curve, Evaluation, Metrics
from riskweave.training.gate import LevelVerdict

_SPLITS = ("test", "gate", "validation")
_MEMBERS = ("network", "trees", "linear", "blend")
_SIGNALS_SHOWN = 20
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 306, 10, 200  # the plot area, in the template's 324 by 240 view box


@dataclass(frozen=True)
class Axis:
    label: str
    ticks: dict[float, str]  # ascending; the first and last are the axis's ends
    power: float = 1.0  # below 1 stretches the low end, where rare events are

    def place(self, value: float, start: float, end: float) -> float:
        low, high = min(self.ticks), max(self.ticks)
        share = min(1, max(0, (value - low) / (high - low)))
        return round(start + (end - start) * share**self.power, 1)


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    lines: dict[str, Curve]
    guide: Curve | None = None
    guide_label: str = ""
    dots: bool = False

    def across(self, value: float) -> float:
        return self.x.place(value, _LEFT, _RIGHT)

    def up(self, value: float) -> float:
        return self.y.place(value, _BOTTOM, _TOP)

    def points(self, curve: Curve) -> str:
        return " ".join(f"{self.across(x)},{self.up(y)}" for x, y in curve)


def render_report(evaluation: Evaluation, verdicts: dict[str, LevelVerdict]) -> str:
    """`verdicts` is by level; a level that the gate did not judge may be absent."""
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=_percent, in_split_order=_in_order(_SPLITS), in_member_order=_in_order(_MEMBERS))
    signals = sorted(evaluation.importance.items(), key=lambda signal: -abs(signal[1]))
    return environment.get_template("report.html.jinja").render(
        evaluation=evaluation,
        verdicts=verdicts,
        charts_of=lambda members: _member_charts(members, evaluation.budget),
        signals=signals[:_SIGNALS_SHOWN],
        loss_charts=[_loss_chart(stage, epochs) for stage, epochs in evaluation.losses.items() if epochs],
        plot={"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM},
    )


def _member_charts(members: dict[str, Metrics], budget: float) -> list[Chart]:
    def lines(curve: str) -> dict[str, Curve]:
        return {name: getattr(metrics.curves, curve) for name, metrics in members.items()}

    base_rate = next(iter(members.values())).base_rate
    chance, diagonal = [(0.0, base_rate), (1.0, base_rate)], [(0.0, 0.0), (1.0, 1.0)]
    at_budget = [(budget, 0.0), (budget, 1.0)]
    recall, alert_rate = _even("Recall"), _stretched("Alert rate")
    charts = [
        Chart("Precision and recall", recall, _even("Precision"), lines("precision_recall"), chance, "base rate"),
        Chart("Recall by alert rate", alert_rate, recall, lines("recall"), at_budget, "budget"),
        Chart(
            "Money caught by alert rate",
            alert_rate,
            _even("Money caught"),
            lines("money"),
            at_budget,
            "budget",
        ),
        Chart(
            "Calibration",
            _stretched("Mean score"),
            _stretched("Observed rate"),
            lines("reliability"),
            diagonal,
            "perfect",
            dots=True,
        ),
        Chart("ROC", _even("False positive rate"), recall, lines("roc"), diagonal, "chance"),
    ]
    return [chart for chart in charts if any(chart.lines.values())]


def _loss_chart(stage: str, epochs: Curve) -> Chart:
    lines: dict[str, Curve] = {
        name: [(epoch, losses[side]) for epoch, losses in enumerate(epochs, 1)]
        for side, name in enumerate(("train", "validation"))
    }
    loss = _spanning("Loss", min(map(min, epochs)), max(map(max, epochs)), least_step=1e-6)
    return Chart(stage, _spanning("Epoch", 1, len(epochs), least_step=1), loss, lines, dots=len(epochs) < 20)


def _even(label: str) -> Axis:
    return Axis(label, {share: _percent(share) for share in (0, 0.25, 0.5, 0.75, 1)})


def _stretched(label: str) -> Axis:
    return Axis(label, {share: _percent(share) for share in (0, 0.01, 0.05, 0.2, 0.5, 1)}, power=0.4)


def _spanning(label: str, low: float, high: float, least_step: float) -> Axis:
    """Up to about six round ticks that cover the range."""
    rough = max((high - low) / 5, least_step)
    unit = 10 ** floor(log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = floor(low / step)
    last = max(ceil(high / step), first + 1)
    return Axis(label, {tick * step: f"{tick * step:.6g}" for tick in range(first, last + 1)})


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{100 * share:.3g}%"


def _in_order(names: tuple[str, ...]) -> Callable[[dict], dict]:
    """A filter that puts these keys first, in this order, and drops entries that hold nothing."""
    return lambda found: {name: found[name] for name in (*names, *found) if found.get(name) not in (None, {})}
