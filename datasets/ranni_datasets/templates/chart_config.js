// From a spec, as `Chart.spec` in ui/charts.py gives it, to the configuration of a Chart.js chart.

const MAX_DOTTED_POINTS = 30;
const NUMBER = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const PERCENT = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 });

const cssColour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const faded = (name, alpha) => Chart.helpers.color(cssColour(name)).alpha(alpha).rgbString();
const allPoints = (spec) => spec.series.flatMap((series) => series.points);
const hasNames = (spec) => typeof allPoints(spec)[0]?.x === "string";
const hasInterval = (point) => point.low != null && point.high != null;
const tickText = (value) => (Math.abs(value) >= 1e4 ? COMPACT : NUMBER).format(value);

function placeText(spec, x) {
  return hasNames(spec) ? x : `${spec.x_label}: ${x.toLocaleString("en")}`;
}

function valueText(spec, label, point) {
  const { format } = spec.percent ? PERCENT : NUMBER;
  const interval = hasInterval(point) ? ` (${format(point.low)} to ${format(point.high)})` : "";
  return `${label}: ${point.y === null ? "unknown" : format(point.y)}${interval}`;
}

/** Short lines, so that a long name leaves room for its bar on a phone. */
const wrapped = (text, width) => text.match(new RegExp(`\\S.{0,${width}}(?=\\s|$)|\\S+`, "g"));

function dataset(spec, { label, style, colour, points }, index) {
  const plain = spec.to_scale || spec.series.some((other) => other.style === "points");
  const dotted = style === "line" && points.length <= MAX_DOTTED_POINTS && !plain;
  const bars = style === "bars" || hasNames(spec);
  return {
    label,
    data: points,
    type: bars ? "bar" : "line",
    order: bars || style === "area" ? 1 : 0, // behind the lines
    grouped: hasNames(spec),
    barPercentage: 0.95,
    showLine: style !== "points",
    fill: style === "area" && (spec.stacked && index > 0 ? "-1" : "origin"),
    borderColor: cssColour(colour),
    backgroundColor: faded(colour, bars ? 0.7 : style === "area" ? 0.45 : 1),
    borderWidth: bars ? 0 : style === "line" ? 2 : 1.5,
    borderDash: style === "dashed" ? [5, 4] : [],
    pointRadius: style === "points" ? 3 : dotted || points.length === 1 ? 2 : 0,
    pointHoverRadius: 5,
  };
}

function axis(label, [min, max], values, format) {
  const known = values.filter(Number.isFinite);
  const whole = known.every(Number.isInteger) && format === tickText;
  const [low, high] = [Math.min, Math.max].map((f) => known.reduce((a, b) => f(a, b), known[0]));
  return {
    type: "linear",
    min: min ?? undefined,
    max: max ?? undefined,
    suggestedMin: low,
    suggestedMax: high,
    title: { display: label !== "", text: label, color: cssColour("muted") },
    grid: { color: faded("rule", 0.6) },
    border: { color: cssColour("rule") },
    ticks: {
      color: cssColour("muted"),
      callback: (value) => format(value),
      precision: whole ? 0 : undefined,
      includeBounds: false,
      maxRotation: 0,
      maxTicksLimit: 9,
    },
  };
}

function scales(spec) {
  const points = allPoints(spec);
  const heights = points.flatMap(({ y, low, high }) => [y, low, high]);
  const y = axis(spec.y_label, spec.y_range, heights, spec.percent ? PERCENT.format : tickText);
  y.stacked = spec.stacked;
  if (hasNames(spec)) {
    const labels = [...new Set(points.map((point) => point.x))];
    function callback(index) {
      return wrapped(labels[index], Math.floor(this.chart.width / 20));
    }
    const ticks = { color: cssColour("ink"), autoSkip: false, callback };
    const names = { type: "category", labels, ticks, grid: { display: false } };
    return { x: y, y: { ...names, stacked: spec.stacked } };
  }
  const places = [...points.map(({ x }) => x), ...spec.marks.flatMap(({ x, to }) => [x, to])];
  const x = axis(spec.x_label, spec.x_range, places, tickText);
  if (!spec.to_scale && x.suggestedMin < x.suggestedMax) {
    const bars = spec.series.find(({ style }) => style === "bars")?.points ?? [];
    const margin = bars.length > 1 ? (bars[1].x - bars[0].x) / 2 : 0;
    x.min ??= x.suggestedMin - margin;
    x.max ??= x.suggestedMax + margin;
  }
  return { x: { ...x, offset: false, grid: { ...x.grid, offset: false } }, y };
}

function drawInside({ ctx, chartArea: { left, top, width, height } }, draw) {
  ctx.save();
  ctx.beginPath();
  ctx.rect(left - 1, top, width + 2, height);
  ctx.clip();
  draw(ctx);
  ctx.restore();
}

function drawMark(ctx, { scales, chartArea }, { x, to, colour }) {
  const [left, right] = [x, to ?? x].map((value) => scales.x.getPixelForValue(value));
  ctx.fillStyle = faded(colour, to === null ? 1 : 0.2);
  ctx.fillRect(left - 1, chartArea.top, right - left + 2, chartArea.height);
}

function drawBand(ctx, { scales }, { points, colour }) {
  const corner = (x, y) => [scales.x.getPixelForValue(x), scales.y.getPixelForValue(y)];
  ctx.fillStyle = faded(colour, 0.16);
  ctx.beginPath();
  points.slice(1).forEach((right, index) => {
    const left = points[index];
    if (!hasInterval(left) || !hasInterval(right)) return;
    ctx.moveTo(...corner(left.x, left.low));
    ctx.lineTo(...corner(right.x, right.low));
    ctx.lineTo(...corner(right.x, right.high));
    ctx.lineTo(...corner(left.x, left.high));
  });
  ctx.fill();
}

function drawWhiskers(ctx, chart, series, index) {
  const sideways = chart.options.indexAxis === "y";
  const scale = chart.scales[sideways ? "x" : "y"];
  const onBars = sideways || series.style === "bars";
  ctx.fillStyle = onBars ? cssColour("ink") : faded(series.colour, 0.4);
  chart.getDatasetMeta(index).data.forEach(({ x, y }, place) => {
    const point = series.points[place];
    if (!hasInterval(point)) return;
    const [low, high] = [point.low, point.high].map((value) => scale.getPixelForValue(value));
    if (sideways) ctx.fillRect(low, y - 0.75, high - low, 1.5);
    else ctx.fillRect(x - 0.75, high, 1.5, low - high);
  });
}

/** A plugin for what Chart.js lacks: marks and intervals. `hidden` holds labels. */
function overlays(spec, hidden) {
  const banded = ({ style, points }) =>
    !hasNames(spec) && !["points", "bars"].includes(style) && points.length > 1;
  const shown = ({ label }) => !hidden.has(label);
  return {
    id: "overlays",
    beforeDatasetsDraw: (chart) =>
      drawInside(chart, (ctx) => {
        for (const mark of spec.marks.filter(shown)) drawMark(ctx, chart, mark);
        for (const series of spec.series.filter(shown).filter(banded)) drawBand(ctx, chart, series);
      }),
    afterDatasetsDraw: (chart) =>
      drawInside(chart, (ctx) =>
        spec.series.forEach((series, index) => {
          if (shown(series) && !banded(series)) drawWhiskers(ctx, chart, series, index);
        }),
      ),
  };
}

/** A plugin that widens one axis of a map, until a unit is as long on both. */
const toScale = {
  id: "toScale",
  afterLayout({ scales: { x, y }, chartArea }) {
    const perPixel = Math.max(
      (x.max - x.min) / chartArea.width,
      (y.max - y.min) / chartArea.height,
    );
    for (const [scale, pixels] of [
      [x, chartArea.width],
      [y, chartArea.height],
    ]) {
      const middle = (scale.min + scale.max) / 2;
      [scale.min, scale.max] = [middle - (perPixel * pixels) / 2, middle + (perPixel * pixels) / 2];
      scale.configure();
    }
  },
};

function chartConfig(spec, hidden) {
  const sideways = hasNames(spec);
  const callbacks = {
    title: ([item]) => placeText(spec, item.raw.x),
    label: (item) => valueText(spec, item.dataset.label, item.raw),
  };
  const datasets = spec.series.map((series, index) => ({
    ...dataset(spec, series, index),
    hidden: hidden.has(series.label),
  }));
  return {
    type: sideways ? "bar" : "line",
    data: { datasets },
    plugins: [overlays(spec, hidden), ...(spec.to_scale ? [toScale] : [])],
    options: {
      animation: false,
      maintainAspectRatio: false,
      indexAxis: sideways ? "y" : "x",
      parsing: sideways ? { xAxisKey: "y", yAxisKey: "x" } : {},
      interaction: sideways
        ? { mode: "index", axis: "y", intersect: false }
        : { mode: "nearest", axis: spec.to_scale ? "xy" : "x", intersect: false },
      scales: scales(spec),
      plugins: { legend: { display: false }, tooltip: { callbacks } },
    },
  };
}
