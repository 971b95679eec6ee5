//! Sorts finite floats by sharing them among buckets of equal width, which beats comparing them.

/// Few enough to count in the first-level cache.
const MOST_BUCKETS: usize = 4096;
/// Buckets up to this size are left to the insertion sort.
const FEW: usize = 32;
/// Values that are still crowded together after so many rounds are compared instead.
const MOST_ROUNDS: usize = 5;

/// Sorts `values`. It is quickest if `scratch` is as long.
pub(super) fn sort(values: &mut [f64], scratch: &mut [f64]) {
    if values.len() > scratch.len().min(u32::MAX as usize) {
        let (low, _, high) = values.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
        sort(low, scratch);
        sort(high, scratch);
    } else if distribute(values, &mut scratch[..values.len()], MOST_ROUNDS) {
        values.copy_from_slice(&scratch[..values.len()]);
    }
}

/// Sorts `values` into `other` and returns true, or else sorts them where they are.
fn distribute(values: &mut [f64], other: &mut [f64], rounds: usize) -> bool {
    let count = match values.len() {
        len @ ..=MOST_BUCKETS => (2 * len).min(MOST_BUCKETS),
        // Memory can fill only so many buckets at once. The next round works in the cache.
        len => (len / 512).clamp(16, 256),
    };
    // The range of a sample ignores outliers, which then join the first or the last bucket.
    let sample = values.iter().step_by(1 + values.len() / 48);
    let widen = |(low, high): (f64, f64), &x: &f64| (lesser(low, x), greater(high, x));
    let (low, high) = sample.fold((f64::MAX, f64::MIN), widen);
    let scale = 0.9 * count as f64 / (high - low);
    if values.len() <= FEW || rounds == 0 || !scale.is_normal() {
        values.sort_unstable_by(f64::total_cmp);
        return false;
    }
    let (first, last) = (0.05 * count as f64, (count - 1) as f64);
    let bucket = |x: f64| {
        let position = lesser(greater((x - low) * scale + first, 0.0), last);
        (position + crate::simd::INTEGER_SHIFT).to_bits() as usize % MOST_BUCKETS
    };
    let (mut ends, mut total, mut largest) = ([0u32; MOST_BUCKETS], 0, 0);
    values.iter().for_each(|&x| ends[bucket(x)] += 1);
    for end in &mut ends[..count] {
        largest = largest.max(*end);
        total += std::mem::replace(end, total);
    }
    for &x in values.iter() {
        let end = &mut ends[bucket(x)];
        other[*end as usize] = x;
        *end += 1;
    }
    let (mut start, left_alone) = (0, if values.len() <= MOST_BUCKETS { FEW } else { 0 });
    for &end in ends[..count].iter().filter(|_| largest as usize > left_alone) {
        let own = std::mem::replace(&mut start, end as usize)..end as usize;
        if own.len() > left_alone
            && distribute(&mut other[own.clone()], &mut values[own.clone()], rounds - 1)
        {
            other[own.clone()].copy_from_slice(&values[own]);
        }
    }
    if values.len() <= MOST_BUCKETS {
        finish(other);
    }
    true
}

/// Sorts values that are each near their place.
fn finish(values: &mut [f64]) {
    // A bubble pass has no branches, and leaves the insertions little to do.
    let mut held = values[0];
    for index in 1..values.len() {
        (values[index - 1], held) = (lesser(values[index], held), greater(values[index], held));
    }
    values[values.len() - 1] = held;
    for index in 1..values.len() {
        let (value, mut place) = (values[index], index);
        while place > 0 && values[place - 1] > value {
            values.swap(place - 1, place);
            place -= 1;
        }
    }
}

/// Unlike `f64::min`, this is one instruction.
#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_spread_of_values_sorts_as_by_comparison() {
        let shapes: [fn(f64) -> f64; 7] = [
            |u| u,
            |u| (std::f64::consts::PI * (u - 0.5)).tan(),
            |u| (1380.0 * (u - 0.5)).exp(),
            |u| (7.0 * u).floor(),
            |u| if u < 0.98 { 1.0 } else { 1e300 * (u - 0.99) },
            |u| 1e-320 * u,
            |u| 1e9 + 1e-5 * u,
        ];
        let mut rng = fastrand::Rng::with_seed(0);
        for shape in shapes {
            for (len, room) in [(0, 0), (33, 99), (1000, 0), (5000, 700), (70_000, 70_000)] {
                let mut values: Vec<f64> = (0..len).map(|_| shape(rng.f64())).collect();
                let mut expected = values.clone();
                expected.sort_by(f64::total_cmp);
                super::sort(&mut values, &mut vec![0.0; room]);
                assert_eq!(values, expected);
            }
        }
    }
}
