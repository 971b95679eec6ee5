//! Bounds, kept by reflection: kernel mass that would cross a bound is folded back inside.

#[derive(Debug, Clone, Copy)]
pub(super) struct Bounds {
    pub low: f64,
    pub high: f64,
}

/// The map from `x` to `base + sign · (x - anchor)`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Mirror {
    base: f64,
    sign: f64,
    anchor: f64,
}

impl Mirror {
    const IDENTITY: Self = Self { base: 0.0, sign: 1.0, anchor: 0.0 };

    /// The image of `x`, measured from `origin`.
    #[inline(always)]
    pub fn image(&self, x: f64, origin: f64) -> f64 {
        (self.base - origin) + self.sign * (x - self.anchor)
    }

    pub fn reverses(&self) -> bool {
        self.sign < 0.0
    }
}

impl Bounds {
    pub fn contains(&self, x: f64) -> bool {
        (self.low..=self.high).contains(&x)
    }

    pub fn width(&self) -> f64 {
        self.high - self.low
    }

    pub fn is_everything(&self) -> bool {
        self.low.is_infinite() && self.high.is_infinite()
    }

    /// The identity, then every mirror whose image of the interval comes within `reach` of it.
    pub fn mirrors(self, reach: f64) -> impl Iterator<Item = Mirror> {
        let copies = 1 + (reach / self.width()).min(1e3) as usize;
        let beyond = move |near: f64, far: f64, outward: f64| {
            // Copies of the interval lie end to end, and every other one is reversed.
            (0..if near.is_finite() { copies } else { 0 }).map(move |copy| Mirror {
                base: if copy == 0 { near } else { near + outward * copy as f64 * self.width() },
                sign: if copy % 2 == 0 { -1.0 } else { 1.0 },
                anchor: if copy % 2 == 0 { near } else { far },
            })
        };
        let sides = beyond(self.low, self.high, -1.0).chain(beyond(self.high, self.low, 1.0));
        std::iter::once(Mirror::IDENTITY).chain(sides)
    }
}
