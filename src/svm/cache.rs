//! Kernel rows over a fixed set of targets, kept within a budget by dropping the least recently used.

use super::points::{Points, SOURCES, Targets};
use crate::error::Result;
use crate::linalg::products;
use crate::runtime::{Context, is_worth_threads};
use crate::simd::*;

/// About what it costs to fill fresh memory with a kernel value. A row is kept once that much has
/// been spent on computing it.
const CYCLES_TO_KEEP: usize = 24;

/// Some targets with their piece of every cached row, so that threads share nothing.
struct Block {
    targets: Targets,
    rows: Vec<Box<[Lanes]>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    /// Not cached, after so many cycles a value.
    Spent(usize),
    Cached(usize),
}

pub(super) struct KernelRows<'a> {
    points: &'a Points<'a>,
    blocks: Vec<Block>,
    status: Vec<Status>,
    /// Each slot's source, and when it was last used.
    slots: Vec<(usize, u64)>,
    capacity: usize,
    clock: u64,
}

/// One term of a sum of kernel rows. `key` names it in the cache, and `source` among the points.
#[derive(Clone, Copy)]
pub(super) struct KernelTerm {
    pub key: usize,
    pub source: usize,
    pub weight: f64,
}

impl<'a> KernelRows<'a> {
    /// Keys must be below the number of `targets`, unless `budget`, in bytes, is zero.
    pub fn new(
        points: &'a Points<'a>,
        targets: &[usize],
        budget: usize,
        context: &Context,
    ) -> Result<Self> {
        let block = |rows| Ok(Block { targets: points.targets(rows)?, rows: Vec::new() });
        let blocks = context.map(
            is_worth_threads(targets.len() * points.cycles()),
            targets.chunks(points.block_len()),
            block,
        )?;
        // The allocator adds about a cache line to each piece.
        let row_bytes = (targets.len().div_ceil(LANES) + 2 * blocks.len()) * size_of::<Lanes>();
        let capacity = if points.is_worth_caching() { budget / row_bytes.max(1) } else { 0 };
        Ok(Self {
            points,
            blocks,
            status: vec![Status::Spent(0); targets.len()],
            slots: Vec::new(),
            capacity,
            clock: 0,
        })
    }

    pub fn clear(&mut self) {
        self.slots.drain(..).for_each(|(key, _)| self.status[key] = Status::Spent(0));
        self.blocks.iter_mut().for_each(|block| block.rows = Vec::new());
    }

    /// Adds `Σ weight · K(source, target)` to each target's entry of `sums`.
    pub fn add(&mut self, terms: &[KernelTerm], sums: &mut [f64], context: &Context) -> Result<()> {
        let points = self.points;
        let combined = points
            .is_dense_linear()
            .then(|| points.combine(terms.iter().map(|term| (term.source, term.weight))));
        let (hits, misses) = if combined.is_some() { Default::default() } else { self.plan(terms) };
        let cycles = sums.len() * (hits.len() + (1 + misses.len()) * points.cycles());
        let (slots, parts) =
            (self.slots.len(), self.blocks.iter_mut().zip(sums.chunks_mut(points.block_len())));
        context.for_each(is_worth_threads(cycles), parts, |(block, sums)| {
            let (mut total, mut values) =
                (vec![Lanes::default(); sums.len().div_ceil(LANES)], Panels::default());
            if let (Some(vector), Targets::Dense(tile, _)) = (&combined, &block.targets) {
                products(tile, &[vector], &mut values);
                total
                    .iter_mut()
                    .enumerate()
                    .for_each(|(group, total)| *total = *values.at(group, 0));
            }
            block.rows.resize_with(slots, || total.clone().into());
            vectorized!(simd => {
                for &(slot, weight) in &hits {
                    for (total, values) in total.iter_mut().zip(&block.rows[slot]) {
                        total.set(values.get(simd).mul_add(weight, total.get(simd)));
                    }
                }
            });
            for misses in misses.chunks(SOURCES) {
                context.check()?;
                let sources: Vec<usize> = misses.iter().map(|(term, _)| term.source).collect();
                points.evaluate(&sources, &block.targets, &mut values);
                block.absorb(&values, misses, &mut total);
            }
            sums.iter_mut()
                .zip(total.iter().flat_map(|lanes| lanes.0))
                .for_each(|(sum, value)| *sum += value);
            Ok(())
        })
    }

    /// Splits the terms into cached slots with weights, and the rest with the slots they will fill.
    fn plan(&mut self, terms: &[KernelTerm]) -> (Vec<(usize, f64)>, Vec<Miss>) {
        self.clock += 1;
        let (mut hits, mut misses) = (Vec::new(), Vec::new());
        for &term in terms {
            match self.status.get(term.key) {
                Some(&Status::Cached(slot)) => {
                    self.slots[slot].1 = self.clock;
                    hits.push((slot, term.weight));
                }
                _ => misses.push((term, None)),
            }
        }
        if self.capacity == 0 {
            return (hits, misses);
        }
        let mut stale: Vec<usize> = Vec::new();
        if self.slots.len() + misses.len() > self.capacity {
            stale.extend((0..self.slots.len()).filter(|&slot| self.slots[slot].1 < self.clock));
            stale.sort_by_key(|&slot| std::cmp::Reverse(self.slots[slot].1));
        }
        for (term, slot) in &mut misses {
            // Most rows are needed once or twice: their variable moves to a bound and stays there.
            if let Status::Spent(cycles) = &mut self.status[term.key] {
                *cycles += self.points.cycles();
                if *cycles < CYCLES_TO_KEEP {
                    continue;
                }
            }
            if self.slots.len() < self.capacity {
                *slot = Some(self.slots.len());
                self.slots.push((term.key, self.clock));
            } else if let Some(oldest) = stale.pop() {
                let (evicted, _) =
                    std::mem::replace(&mut self.slots[oldest], (term.key, self.clock));
                (self.status[evicted], *slot) = (Status::Spent(0), Some(oldest));
            }
            self.status[term.key] = slot.map_or(self.status[term.key], Status::Cached);
        }
        (hits, misses)
    }
}

/// For each of `targets`, `Σ weight · K(source, target)` over the `terms`.
pub(super) fn kernel_sums(
    points: &Points,
    terms: &[(usize, f64)],
    targets: &[usize],
    context: &Context,
) -> Result<Vec<f64>> {
    let term = |&(source, weight)| KernelTerm { key: 0, source, weight };
    let (terms, mut sums) = (Vec::from_iter(terms.iter().map(term)), vec![0.0; targets.len()]);
    KernelRows::new(points, targets, 0, context)?.add(&terms, &mut sums, context)?;
    Ok(sums)
}

/// As [`kernel_sums`], for several lists of `weights` on the same `sources`.
pub(super) fn kernel_sums_of_many(
    points: &Points,
    sources: &[usize],
    weights: &[Vec<f64>],
    targets: &[usize],
    context: &Context,
) -> Result<Vec<Vec<f64>>> {
    let sum_block = |rows: &[usize]| {
        let targets = points.targets(rows)?;
        let [mut kernels, mut sums, mut totals] = std::array::from_fn(|_| Panels::default());
        totals.reshape(rows.len(), weights.len());
        totals.fill(0.0);
        for (run, sources) in sources.chunks(SOURCES).enumerate() {
            context.check()?;
            points.evaluate(sources, &targets, &mut kernels);
            let own: Vec<&[f64]> = weights.iter().map(|own| &own[run * SOURCES..]).collect();
            products(&kernels, &own, &mut sums);
            vectorized!(simd => {
                for (totals, sums) in totals.padded_groups_mut().zip(sums.padded_groups()) {
                    totals.iter_mut().zip(sums).for_each(|(total, sum)| total.add(sum.get(simd)));
                }
            });
        }
        Ok(totals)
    };
    let mut sums = vec![Vec::new(); weights.len()];
    let is_threaded = is_worth_threads(sources.len() * targets.len() * points.cycles());
    context.map_fold(is_threaded, targets.chunks(points.block_len()), sum_block, |totals| {
        for (column, sums) in sums.iter_mut().enumerate() {
            sums.extend((0..totals.rows()).map(|row| totals.cell(row, column)));
        }
    })?;
    Ok(sums)
}

type Miss = (KernelTerm, Option<usize>);

impl Block {
    fn absorb(&mut self, values: &Panels, misses: &[Miss], total: &mut [Lanes]) {
        vectorized!(simd => {
            for (group, total) in total.iter_mut().enumerate() {
                let mut sums = [total.get(simd), splat(simd, 0.0)];
                for (value, (term, _)) in values.group(group).iter().zip(misses) {
                    sums = [sums[1], value.get(simd).mul_add(term.weight, sums[0])];
                }
                total.set(sums[0] + sums[1]);
            }
            for (column, &(_, slot)) in misses.iter().enumerate() {
                let row = slot.map_or(&mut [][..], |slot| &mut self.rows[slot]);
                row.iter_mut().enumerate().for_each(|(group, out)| *out = *values.at(group, column));
            }
        });
    }
}
