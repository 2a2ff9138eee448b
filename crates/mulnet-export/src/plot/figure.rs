//! Drawing panels of lines, dots and maps as SVG.

use plotters::{coord::Shift, prelude::*};

/// More rows of panels than this make a picture that no one can read.
pub(super) const MAX_ROWS: usize = 24;
const PANEL_SIZE: (u32, u32) = (480, 330);
const TITLE_HEIGHT: u32 = 40;
const FONT: &str = "sans-serif";
/// Okabe and Ito's colours, which people with colour blindness can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(60, 60, 60),
];
const BAND_OPACITY: f64 = 0.25;
/// A range below the first share of its values is rounding, and is drawn as a constant. Below the
/// second its ticks would all read alike, so they count from an origin.
const FLAT: f64 = 1e-14;
const NARROW: f64 = 1e-4;

pub struct Figure {
    pub title: String,
    pub columns: usize,
    pub panels: Vec<Panel>,
}

pub struct Panel {
    pub title: String,
    pub x: Scale,
    pub y: Scale,
    pub map: Option<Map>,
    pub series: Vec<Trace>,
}

#[derive(Clone, Default)]
pub struct Scale {
    pub label: String,
    pub is_log: bool,
    /// By default, that of the data. Points beyond it are drawn on its edge.
    pub range: Option<[f64; 2]>,
}

pub struct Trace {
    /// For the legend, unless it is empty.
    pub label: String,
    pub mark: Mark,
    /// An index into the palette.
    pub colour: usize,
    /// Those that are not finite are left out.
    pub points: Curve,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Line,
    Dashes,
    Dots,
    /// The area within an outline.
    Band,
}

/// Values on an even grid over the panel's ranges, by x and then by y, shown as colours.
pub struct Map {
    pub side: usize,
    pub values: Vec<f64>,
    /// The axis of the colour bar.
    pub scale: Scale,
}

pub type Curve = Vec<(f64, f64)>;
type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), Box<dyn std::error::Error>>;

impl Trace {
    pub fn new(label: impl Into<String>, mark: Mark, colour: usize, points: Curve) -> Self {
        Self { label: label.into(), mark, colour, points }
    }
}

impl Scale {
    pub fn linear(label: impl Into<String>) -> Self {
        Self { label: label.into(), ..Self::default() }
    }

    pub fn log(label: impl Into<String>) -> Self {
        Self { is_log: true, ..Self::linear(label) }
    }

    pub fn within(self, low: f64, high: f64) -> Self {
        Self { range: Some([low, high]), ..self }
    }
}

/// An axis fitted to its data. The drawing library sees only positions of moderate size, since its
/// ticks fail on ranges like [1e9, 1e9+1] or [0, 1e300].
struct FittedScale {
    is_log: bool,
    origin: f64,
    unit: f64,
    low: f64,
    high: f64,
    label: String,
}

impl FittedScale {
    fn new(axis: &Scale, data: impl Iterator<Item = f64>) -> Self {
        let warp = |value: f64| if axis.is_log { value.log10() } else { value };
        let finite = data.map(warp).filter(|value| value.is_finite());
        let seen = finite
            .fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], v| [low.min(v), high.max(v)]);
        let [mut low, mut high] = axis.range.map_or(seen, |range| range.map(warp));
        if !(low <= high && (high - low).is_finite()) {
            [low, high] = [0.0, 1.0];
        }
        if axis.is_log && high - low < 2.0 {
            [low, high] = [low.floor(), high.ceil().max(low.floor() + 1.0)];
        } else if high - low <= FLAT * low.abs() + 1e-300 {
            let room = if low.abs() < 1e-290 { 1.0 } else { 0.1 * low.abs() };
            [low, high] = [low - room, high + room];
        } else if axis.range.is_none() {
            [low, high] = [low - 0.04 * (high - low), high + 0.04 * (high - low)];
        }
        let (mut origin, mut unit, mut label) = (0.0, 1.0, printable(&axis.label));
        if !axis.is_log {
            if high - low < NARROW * low.abs() {
                let step = 10f64.powf((high - low).log10().ceil());
                origin = (low / step).round() * step;
                label = format!("{label} − {}", mulnet_runtime::base::float::Exact(origin));
            }
            let decade = (low - origin).abs().max((high - origin).abs()).log10().floor();
            if !(-3.0..5.0).contains(&decade) {
                unit = 10f64.powf(decade);
                label = format!("{label}  [×1e{decade}]");
            }
        }
        let [low, high] = [low, high].map(|end| (end - origin) / unit);
        Self { is_log: axis.is_log, origin, unit, low, high, label }
    }

    /// NaN stays NaN, and 0 lies on the edge of a logarithmic axis.
    fn position(&self, value: f64) -> f64 {
        let position = if self.is_log { value.log10() } else { (value - self.origin) / self.unit };
        position.clamp(self.low, self.high)
    }

    /// At most one tick a decade on a logarithmic axis.
    fn tick_count(&self) -> usize {
        if self.is_log {
            ((self.high.floor() - self.low.ceil()) as usize + 1).clamp(2, 8)
        } else {
            7
        }
    }

    fn tick(&self, position: f64) -> String {
        let rounded = (position * 1e9).round() / 1e9 + 0.0;
        match self.is_log {
            false => rounded.to_string(),
            true if rounded.fract() != 0.0 => String::new(),
            true if (0.0..4.0).contains(&rounded) => 10f64.powf(rounded).to_string(),
            true => format!("1e{rounded}"),
        }
    }
}

/// XML has no way to write control characters. The drawing library escapes all the others.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

impl Figure {
    pub fn to_svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&mut svg).expect("drawing into memory succeeds");
        svg
    }

    fn draw(&self, svg: &mut String) -> Drawn {
        let rows = self.panels.len().div_ceil(self.columns);
        let size = (PANEL_SIZE.0 * self.columns as u32, PANEL_SIZE.1 * rows as u32 + TITLE_HEIGHT);
        let root = SVGBackend::with_string(svg, size).into_drawing_area();
        root.fill(&WHITE)?;
        let (heading, body) = root.split_vertically(TITLE_HEIGHT);
        heading.draw_text(
            &printable(&self.title),
            &(FONT, 19).into_text_style(&heading),
            (14, 14),
        )?;
        for (panel, area) in self.panels.iter().zip(body.split_evenly((rows, self.columns))) {
            panel.draw(&area)?;
        }
        Ok(root.present()?)
    }
}

impl Panel {
    pub fn new(title: impl Into<String>, x: Scale, y: Scale, series: Vec<Trace>) -> Self {
        Self { title: title.into(), x, y, map: None, series }
    }

    /// Stretches a logarithmic y axis upwards, so that a legend of a few lines hides no curve.
    pub fn with_room_for_legend(self) -> Self {
        let heights = || self.series.iter().flat_map(|series| &series.points).map(|point| point.1);
        let (low, high) = (heights().fold(f64::MAX, f64::min), heights().fold(0.0, f64::max));
        let room = (high / low).powf(
            0.14 * self.series.iter().filter(|series| !series.label.is_empty()).count() as f64,
        );
        Self { y: self.y.within(low / 1.2, high * room), ..self }
    }

    fn draw(&self, area: &Area) -> Drawn {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let (x, y) = (
            FittedScale::new(&self.x, points().map(|p| p.0)),
            FittedScale::new(&self.y, points().map(|p| p.1)),
        );
        let (area, bar) =
            area.split_horizontally(PANEL_SIZE.0 - if self.map.is_some() { 85 } else { 0 });
        let mut chart = ChartBuilder::on(&area)
            .caption(printable(&self.title), (FONT, 16))
            .margin(8)
            .margin_right(18)
            .x_label_area_size(42)
            .y_label_area_size(64)
            .build_cartesian_2d(x.low..x.high, y.low..y.high)?;
        (chart.configure_mesh().max_light_lines(0).bold_line_style(RGBColor(228, 228, 228)))
            .label_style((FONT, 14))
            .x_desc(&x.label)
            .y_desc(&y.label)
            .x_labels(x.tick_count())
            .y_labels(y.tick_count())
            .x_label_formatter(&|&position| x.tick(position))
            .y_label_formatter(&|&position| y.tick(position))
            .draw()?;

        if let Some(map) = &self.map {
            let scale = FittedScale::new(&map.scale, map.values.iter().copied());
            let edge = |scale: &FittedScale, index: usize| {
                scale.low + (scale.high - scale.low) * index as f64 / map.side as f64
            };
            let known = map.values.iter().enumerate().filter(|(_, value)| !value.is_nan());
            chart.draw_series(known.map(|(index, &value)| {
                let (i, j) = (index / map.side, index % map.side);
                let corners = [(edge(&x, i), edge(&y, j)), (edge(&x, i + 1), edge(&y, j + 1))];
                Rectangle::new(corners, shade(&scale, scale.position(value)).filled())
            }))?;
            draw_colour_bar(&bar, &scale)?;
        }

        let mut corner_crowds = [0; 4];
        for series in &self.series {
            let placed = series.points.iter().map(|&(px, py)| (x.position(px), y.position(py)));
            let all: Vec<(f64, f64)> = placed.collect();
            let runs =
                all.split(|(px, py)| px.is_nan() || py.is_nan()).filter(|run| !run.is_empty());
            let placed: Vec<(f64, f64)> = runs.clone().flatten().copied().collect();
            for &(px, py) in &placed {
                let corner = usize::from(2.0 * px > x.low + x.high)
                    + 2 * usize::from(2.0 * py > y.low + y.high);
                corner_crowds[corner] += 1_000_000 / placed.len();
            }
            let (colour, mark) = (COLOURS[series.colour % COLOURS.len()], series.mark);
            let line = colour.stroke_width(2);
            let drawn = match mark {
                Mark::Line => chart.draw_series(runs.map(|run| PathElement::new(run, line)))?,
                Mark::Dashes => chart.draw_series(DashedLineSeries::new(placed, 6, 4, line))?,
                Mark::Band => {
                    chart.draw_series([Polygon::new(placed, colour.mix(BAND_OPACITY))])?
                }
                Mark::Dots => chart.draw_series(
                    placed.into_iter().map(|point| Circle::new(point, 2, colour.filled())),
                )?,
            };
            if !series.label.is_empty() {
                // A long stroke, two short ones, a dot, or a bar.
                let [first, second] =
                    [[(0, 18), (0, 18)], [(0, 7), (11, 18)], [(7, 11), (7, 11)], [(0, 9), (9, 18)]]
                        [mark as usize];
                let style = match mark {
                    Mark::Dots => colour.stroke_width(4),
                    Mark::Band => colour.mix(BAND_OPACITY).stroke_width(10),
                    _ => line,
                };
                let stroke =
                    move |(from, to): (i32, i32)| PathElement::new([(from, 0), (to, 0)], style);
                drawn
                    .label(printable(&series.label))
                    .legend(move |at| EmptyElement::at(at) + stroke(first) + stroke(second));
            }
        }
        if self.series.iter().any(|series| !series.label.is_empty()) {
            use SeriesLabelPosition::{LowerLeft, LowerRight, UpperLeft, UpperRight};
            let emptiest = [LowerLeft, LowerRight, UpperLeft, UpperRight]
                .into_iter()
                .zip(corner_crowds)
                .min_by_key(|corner| corner.1);
            (chart
                .configure_series_labels()
                .position(emptiest.map_or(LowerLeft, |corner| corner.0)))
            .label_font((FONT, 13))
            .background_style(WHITE.mix(0.85))
            .draw()?;
        }
        Ok(())
    }
}

fn draw_colour_bar(area: &Area, scale: &FittedScale) -> Drawn {
    const BANDS: usize = 48;
    let mut chart = ChartBuilder::on(area)
        .margin_top(32)
        .margin_bottom(50)
        .right_y_label_area_size(70)
        .build_cartesian_2d(0.0..1.0, scale.low..scale.high)?;
    (chart.configure_mesh().disable_mesh().label_style((FONT, 14)).y_desc(&scale.label))
        .y_labels(scale.tick_count())
        .y_label_formatter(&|&position| scale.tick(position))
        .draw()?;
    let level = |band: usize| scale.low + (scale.high - scale.low) * band as f64 / BANDS as f64;
    let band = |band| {
        Rectangle::new(
            [(0.0, level(band)), (1.0, level(band + 1))],
            shade(scale, level(band)).filled(),
        )
    };
    chart.draw_series((0..BANDS).map(band))?;
    Ok(())
}

fn shade(scale: &FittedScale, position: f64) -> RGBColor {
    ViridisRGB::get_color_normalized(position, scale.low, scale.high)
}
