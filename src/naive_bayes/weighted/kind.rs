//! The kinds of column, and how each finds a cell among its knots.

/// What the cells of a column mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ColumnKind {
    /// Cells have an order, and near ones are alike.
    Number,
    /// Cells are codes, which are either equal or unrelated.
    Category,
}

/// The levels either side of a cell, and how far it is from the first to the second.
#[derive(Clone, Copy)]
pub(super) struct Between {
    pub below: usize,
    pub above: usize,
    pub fraction: f64,
}

impl Between {
    /// The bins either side of a place, or `None` for NaN.
    #[inline]
    pub fn bins(place: f64) -> Option<Self> {
        let below = place as usize;
        let fraction = place - below as f64;
        (!place.is_nan()).then_some(Self {
            below,
            above: below + usize::from(fraction > 0.0),
            fraction,
        })
    }

    /// Exactly at a level.
    #[inline]
    pub fn at(level: usize) -> Self {
        Self { below: level, above: level, fraction: 0.0 }
    }

    /// The point this far from `low` to `high`.
    #[inline]
    pub fn blend(self, low: f64, high: f64) -> f64 {
        low + self.fraction * (high - low)
    }
}

/// Which of some closed `spans` is the first to hold a cell.
#[inline]
pub(super) fn first_span(spans: &[[f64; 2]], cell: f64) -> Option<usize> {
    spans.iter().position(|&[low, high]| low <= cell && cell <= high)
}

impl ColumnKind {
    /// Where a cell lies among rising `knots`, or `None` for a category that has no knot.
    ///
    /// The levels of the `spans` follow those of the knots, but are tried first. A gap has the level
    /// after them all. Beyond the knots, a number stays at the last.
    #[inline]
    pub(super) fn locate(self, knots: &[f64], spans: &[[f64; 2]], cell: f64) -> Option<Between> {
        if let Some(span) = first_span(spans, cell) {
            return Some(Between::at(knots.len() + span));
        }
        let above = knots.partition_point(|&knot| knot < cell);
        let level = match self {
            _ if knots.get(above) == Some(&cell) => above,
            _ if cell.is_nan() => knots.len() + spans.len(),
            Self::Category => return None,
            Self::Number if knots.is_empty() => return None,
            Self::Number if above == 0 || above == knots.len() => above.saturating_sub(1),
            Self::Number => {
                let (low, high) = (knots[above - 1], knots[above]);
                let fraction = (cell - low) / (high - low);
                return Some(Between { below: above - 1, above, fraction });
            }
        };
        Some(Between::at(level))
    }
}
