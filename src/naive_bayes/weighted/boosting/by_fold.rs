//! One number for the model of each fold, so that all the models advance in one vector.

use std::ops::{Add, AddAssign, Div, Mul, Sub};

pub(super) const FOLDS: usize = 4;

#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub(super) struct ByFold(pub [f64; FOLDS]);

impl ByFold {
    #[inline(always)]
    pub fn all(value: f64) -> Self {
        Self([value; FOLDS])
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.0.iter().sum()
    }

    #[inline(always)]
    pub fn clamp(mut self, least: f64, most: f64) -> Self {
        for value in &mut self.0 {
            let raised = if *value > least { *value } else { least };
            *value = if raised < most { raised } else { most };
        }
        self
    }
}

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl $name for ByFold {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for fold in 0..FOLDS {
                    self.0[fold] = self.0[fold].$method(other.0[fold]);
                }
                self
            }
        }
    };
}
operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl AddAssign for ByFold {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// What some rows say about one class's score.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Sums {
    pub residual: ByFold,
    pub curvature: ByFold,
}

impl Sums {
    #[inline(always)]
    pub fn plus(self, factor: ByFold, other: Self) -> Self {
        Self {
            residual: self.residual + factor * other.residual,
            curvature: self.curvature + factor * other.curvature,
        }
    }
}
