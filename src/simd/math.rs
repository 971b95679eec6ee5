//! Exponential and logarithm on eight lanes, within a relative error of 5e-16 unless stated.
//!
//! The polynomials are Taylor series, shortened by Chebyshev economisation in exact arithmetic.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::*;

/// ln 2 in two parts. The first ends in enough zero bits for its multiples to be exact.
const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
const EXPONENT_BIAS: f64 = 1023.0;
/// Added to a small number, this leaves the nearest integer in the low bits of the sum.
pub(crate) const INTEGER_SHIFT: f64 = (1u64 << 52) as f64;

/// (exp(r) - 1 - r) / r² for |r| ≤ ln(2) / 2.
const EXP_SERIES: [f64; 10] = [
    0.500_000_000_000_000_1,
    0.166_666_666_666_666_7,
    0.041_666_666_666_624_13,
    0.008_333_333_333_326_136,
    0.001_388_888_891_721_154,
    0.000_198_412_698_748_175_15,
    2.480_152_129_975_092_3e-5,
    2.755_725_540_441_76e-6,
    2.762_008_649_146_451_4e-7,
    2.510_521_516_564_936_8e-8,
];

/// (2 atanh(s) - 2s) / s³ as a polynomial in s², for |s| ≤ 3 - 2√2.
const ATANH_SERIES: [f64; 7] = [
    0.666_666_666_666_667,
    0.399_999_999_998_989_5,
    0.285_714_286_261_991_13,
    0.222_222_111_018_790_27,
    0.181_828_913_142_69,
    0.153_316_545_288_644_83,
    0.146_172_201_017_036_9,
];

/// (2^r - 1) / r for |r| ≤ 1/2.
const EXP2_SERIES: [f64; 8] = [
    0.6931471805568316,
    0.2402265069581297,
    0.055504109063319845,
    0.009618129159408054,
    0.0013333478467158545,
    0.00015403455848056114,
    1.530370245191961e-05,
    1.3255225883886346e-06,
];

/// Horner's rule on the even and odd terms apart, which halves the chain of dependent steps.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(terms: &[f64; N], x: Vector<S>, x2: Vector<S>) -> Vector<S> {
    let mut chains = [splat(x.simd, terms[N - 1]), splat(x.simd, terms[N - 2])];
    for step in 2..N {
        chains[step % 2] = chains[step % 2].mul_add(x2, terms[N - 1 - step]);
    }
    chains[N % 2].mul_add(x, chains[(N - 1) % 2])
}

/// e^x for x ≤ 709. It is zero below -708.7, where the exact value is subnormal, and NaN for NaN.
#[inline(always)]
pub(crate) fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    let shifted = x.mul_add(LOG2_E, INTEGER_SHIFT + EXPONENT_BIAS);
    let power = shifted - (INTEGER_SHIFT + EXPONENT_BIAS);
    let r = power.mul_add(-LN_2_LOW, power.mul_add(-LN_2_HIGH, x));
    let r2 = r * r;
    let scale = Vector::from_bits(shifted.to_bits() << 52);
    let value = polynomial(&EXP_SERIES, r, r2).mul_add(r2, r).mul_add(scale, scale);
    x.simd_lt(-708.7).select(splat(x.simd, 0.0), value)
}

/// 2^x for x ≤ 0, within 3e-12, in half the work of [`exp`]. It stops falling at 2^-500.
#[inline(always)]
pub(crate) fn coarse_exp2<S: Simd>(x: Vector<S>) -> Vector<S> {
    let x = x.max(-500.0);
    let shifted = x + (INTEGER_SHIFT + EXPONENT_BIAS);
    let r = x - (shifted - (INTEGER_SHIFT + EXPONENT_BIAS));
    let scale = Vector::from_bits(shifted.to_bits() << 52);
    polynomial(&EXP2_SERIES, r, r * r).mul_add(r * scale, scale)
}

/// ln x for positive, normal x.
#[inline(always)]
pub(crate) fn ln<S: Simd>(x: Vector<S>) -> Vector<S> {
    // Split x into 2^power · m, with m between √½ and √2.
    let biased = (x.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> 52;
    let m = Vector::from_bits(x.to_bits() + 1f64.to_bits() - (biased << 52));
    let power =
        Vector::from_bits(biased | INTEGER_SHIFT.to_bits()) - (INTEGER_SHIFT + EXPONENT_BIAS);
    let s = (m - 1.0) / (m + 1.0);
    let s2 = s * s;
    let tail = polynomial(&ATANH_SERIES, s2, s2 * s2).mul_add(s2 * s, power * LN_2_LOW);
    power.mul_add(LN_2_HIGH, s + s + tail)
}

/// ln(1 + x) for finite x > -1, given `inverse` = 1 / (1 + x), which callers have at hand.
#[inline(always)]
pub(crate) fn ln_1p<S: Simd>(x: Vector<S>, inverse: Vector<S>) -> Vector<S> {
    let sum = x + 1.0;
    (x - (sum - 1.0)).mul_add(inverse, ln(sum))
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;

    /// Checks a function at every vector level against the standard library's.
    macro_rules! assert_accurate {
        ($inputs:expr, |$x:ident| $ours:expr, $exact:expr) => {
            assert_accurate!($inputs, |$x| $ours, $exact, 5e-16)
        };
        ($inputs:expr, |$x:ident| $ours:expr, $exact:expr, $error:expr) => {
            for level in [Level::baseline(), Level::new()] {
                for input in $inputs {
                    let ours = dispatch!(level, simd => { let $x = splat(simd, input); $ours[0] });
                    let exact: f64 = $exact(input);
                    assert!((ours - exact).abs() <= $error * exact.abs(), "{input}: {ours} {exact}");
                }
            }
        };
    }

    fn uniform(low: f64, high: f64) -> impl Iterator<Item = f64> {
        let mut rng = fastrand::Rng::with_seed(0);
        (0..20_000).map(move |_| low + (high - low) * rng.f64())
    }

    #[test]
    fn exp_is_within_its_stated_error() {
        let inputs = || uniform(-708.0, 709.0).chain(uniform(-1.0, 1.0)).chain([0.0]);
        assert_accurate!(inputs(), |x| exp(x), f64::exp);
    }

    #[test]
    fn exp_underflows_to_zero_and_keeps_nan() {
        assert_accurate!([-800.0, -1e300, f64::NEG_INFINITY], |x| exp(x), f64::exp);
        assert!(vectorized!(simd => exp(splat(simd, f64::NAN))[0]).is_nan());
    }

    #[test]
    fn coarse_exp2_is_within_its_stated_error() {
        assert_accurate!(uniform(-500.0, 0.0), |x| coarse_exp2(x), f64::exp2, 3e-12);
    }

    #[test]
    fn ln_is_within_its_stated_error() {
        let inputs = || uniform(-700.0, 700.0).map(f64::exp).chain(uniform(0.5, 2.0)).chain([1.0]);
        assert_accurate!(inputs(), |x| ln(x), f64::ln);
    }

    #[test]
    fn ln_1p_is_within_its_stated_error() {
        let inputs = || uniform(-700.0, 10.0).map(f64::exp).chain(uniform(0.0, 1.0));
        assert_accurate!(inputs(), |x| ln_1p(x, (x + 1.0).recip()), f64::ln_1p);
    }
}
