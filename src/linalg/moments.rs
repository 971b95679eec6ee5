//! Weighted means and variances for each class and column, in one pass that skips NaN.

use std::ops::Range;

use fearless_simd::f64x4;

use crate::error::{Error, Result};
use crate::matrix::Dataset;
use crate::memory::ensure_memory;
use crate::runtime::{Blocks, Context, spans};
use crate::simd::*;

/// The total weight, mean and (population) variance of some values.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Moment {
    pub weight: f64,
    pub mean: f64,
    pub variance: f64,
}

impl Moment {
    /// The moment of both sets of values together (Chan, Golub and LeVeque 1979).
    #[inline]
    pub fn merge(self, other: Self) -> Self {
        let (heavy, light) =
            if self.weight >= other.weight { (self, other) } else { (other, self) };
        if light.weight == 0.0 {
            return heavy;
        }
        let weight = heavy.weight + light.weight;
        let (share, gap) = (light.weight / weight, light.mean - heavy.mean);
        let variance =
            (1.0 - share) * (heavy.variance + share * gap * gap) + share * light.variance;
        Self { weight, mean: heavy.mean + share * gap, variance }
    }

    pub fn of_value(value: f64, weight: f64) -> Self {
        Self { weight, mean: value, variance: 0.0 }
    }

    pub fn of_values(values: &[f64]) -> Self {
        let Some(&origin) = values.first() else { return Self::default() };
        let weight = values.len() as f64;
        let sums_about = |centre: f64| {
            vectorized!(simd => {
                let (mut sum, mut squares) = (splat(simd, 0.0), splat(simd, 0.0));
                for values in values.chunks(LANES) {
                    let deviations = load_padded(simd, values, centre) - centre;
                    (sum, squares) = (sum + deviations, deviations.mul_add(deviations, squares));
                }
                (sum.reduce_sum(), squares.reduce_sum())
            })
        };
        let mean = origin + sums_about(origin).0 / weight;
        let variance = sums_about(mean).1 / weight;
        Self { weight, mean, variance }
    }

    fn is_finite(&self) -> bool {
        self.mean.is_finite() && self.variance.is_finite()
    }
}

/// One [`Moment`] for each class and column, class after class.
#[derive(Debug, Clone)]
pub(crate) struct Moments {
    pub cells: Vec<Moment>,
    pub columns: usize,
}

impl Moments {
    pub fn of(data: &Dataset, missing_allowed: bool, context: &Context) -> Result<Self> {
        let (columns, cells) = (data.n_features(), data.n_classes() * data.n_features());
        ensure_memory("a table of classes by features", &[24, data.n_classes(), columns])?;
        let mut total = Self { cells: vec![Moment::default(); cells], columns };
        let blocks = Blocks::new(data.rows(), columns + 12, 4 * cells);
        let summarise = |rows: Range<usize>| {
            let mut cells = shifted_sums(data, rows.clone(), context)?;
            if !cells.iter().all(Moment::is_finite) {
                data.x.ensure_finite(rows.clone(), missing_allowed)?;
                cells = one_by_one(data, rows, context)?;
            }
            Ok(Self { cells, columns })
        };
        context.map_fold(true, blocks.iter(), summarise, |block| total.merge(&block))?;
        total.ensure_finite()?;
        Ok(total)
    }

    pub fn ensure_finite(&self) -> Result<()> {
        match self.pooled().iter().position(|moment| !moment.is_finite()) {
            Some(column) => Err(Error::ColumnOverflow { column }),
            None => Ok(()),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (cell, &other) in self.cells.iter_mut().zip(&other.cells) {
            *cell = cell.merge(other);
        }
    }

    /// Each column's moment over all classes.
    pub fn pooled(&self) -> Vec<Moment> {
        let mut pooled = vec![Moment::default(); self.columns];
        for class in self.cells.chunks_exact(self.columns) {
            pooled.iter_mut().zip(class).for_each(|(pooled, &cell)| *pooled = pooled.merge(cell));
        }
        pooled
    }
}

/// Sums deviations from each class's heaviest row. A cell that is not finite spoils its result.
///
/// That row is at most √n standard deviations from the mean, so little is lost to cancellation,
/// and a constant column has a variance of exactly zero.
fn shifted_sums(data: &Dataset, rows: Range<usize>, context: &Context) -> Result<Vec<Moment>> {
    let columns = data.n_features();
    let (mut heaviest, mut found) = (vec![(0.0, rows.start); data.n_classes()], 0);
    for row in rows.clone() {
        let (weight, best) = (data.weight(row), &mut heaviest[data.class(row)]);
        if weight > best.0 {
            (*best, found) = ((weight, row), found + 1);
            if found == data.n_classes() && !data.is_weighted() {
                break;
            }
        }
    }
    let mut scratch = Vec::new();
    let mut classes: Vec<Sums> = heaviest
        .iter()
        .map(|&(_, row)| Sums::about(data.x.read_rows(row..row + 1, &mut scratch)))
        .collect();
    let mut reader = RowReader::default();
    for tile in spans(rows, tile_rows(columns)) {
        context.check()?;
        let values = reader.read(&data.x, tile.clone());
        vectorized!(simd => {
            for (row, values) in tile.zip(values.chunks_exact(columns)) {
                classes[data.class(row)].add(simd, values, data.weight(row));
            }
        });
    }
    Ok(classes.iter().flat_map(|sums| (0..columns).map(|column| sums.moment(column))).collect())
}

/// Four columns' origins, sums of deviations, and sums of their squares.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Run([[f64; 4]; 3]);

struct Sums {
    runs: Vec<Run>,
    weight: f64,
    columns: usize,
}

impl Sums {
    fn about(origin: &[f64]) -> Self {
        let run = |run| Run([Self::read_run(origin, run), [0.0; 4], [0.0; 4]]);
        Self {
            runs: (0..origin.len().div_ceil(4)).map(run).collect(),
            weight: 0.0,
            columns: origin.len(),
        }
    }

    /// The last run overlaps the one before it, or repeats a column if there are fewer than four.
    #[inline(always)]
    fn read_run(values: &[f64], run: usize) -> [f64; 4] {
        let last = values.len() - 1;
        match values[(4 * run).min(values.len().saturating_sub(4))..].first_chunk() {
            Some(&values) => values,
            None => [values[0], values[last.min(1)], values[last], values[last]],
        }
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, values: &[f64], weight: f64) {
        #[inline(always)]
        fn add_run<S: Simd>(
            simd: S,
            Run([origin, sum, squares]): &mut Run,
            x: [f64; 4],
            weight: f64,
        ) {
            let deviation = f64x4::load_array(simd, x) - f64x4::load_array_ref(simd, origin);
            let weighted = deviation * weight;
            (f64x4::load_array_ref(simd, sum) + weighted).store_array(sum);
            weighted.mul_add(deviation, f64x4::load_array_ref(simd, squares)).store_array(squares);
        }
        self.weight += weight;
        let (whole, rest) = values.as_chunks::<4>();
        for (run, &x) in self.runs.iter_mut().zip(whole) {
            add_run(simd, run, x, weight);
        }
        if !rest.is_empty() {
            add_run(simd, &mut self.runs[whole.len()], Self::read_run(values, whole.len()), weight);
        }
    }

    fn moment(&self, column: usize) -> Moment {
        let lane = column - (column / 4 * 4).min(self.columns.saturating_sub(4));
        let [origin, sum, squares] = self.runs[column / 4].0.map(|values| values[lane]);
        if self.weight == 0.0 {
            // Weightless rows add nothing, unless a cell of theirs is not finite.
            return Moment::of_value(sum, 0.0);
        }
        let offset = sum / self.weight;
        let variance = (squares / self.weight - offset * offset).abs();
        Moment { weight: self.weight, mean: origin + offset, variance }
    }
}

/// The slow way, for blocks with missing cells or with sums that overflow.
fn one_by_one(data: &Dataset, rows: Range<usize>, context: &Context) -> Result<Vec<Moment>> {
    let columns = data.n_features();
    let mut cells = vec![Moment::default(); data.n_classes() * columns];
    let mut scratch = Vec::new();
    for tile in spans(rows, tile_rows(columns)) {
        context.check()?;
        for (row, values) in
            tile.clone().zip(data.x.read_rows(tile, &mut scratch).chunks_exact(columns))
        {
            for (cell, &value) in cells[data.class(row) * columns..].iter_mut().zip(values) {
                if !value.is_nan() {
                    *cell = cell.merge(Moment::of_value(value, data.weight(row)));
                }
            }
        }
    }
    Ok(cells)
}
