//! Brings in the pairs that pay, in batches that double.
//!
//! The same rows rank the pairs and judge their steps, so the best of many pairs of noise would seem
//! to gain. A pair must therefore also stand out from all the others that might have been chosen.

use super::super::axis::Axis;
use super::super::calendar::Part;
use super::super::learnt::Learnt;
use super::course::{Course, Gain, MOST_PASSES};
use super::ranking::Ranker;
use crate::error::Result;

const FIRST_BATCH: usize = 4;
/// Only so many of the best pairs are ranked again.
const SHORTLIST: usize = 256;
/// What a new pair's first step must promise.
const LEAST_ENTRY: Gain = Gain { nats: 4.0, share: 5e-4 };
/// Once pairs have gained this share of the loss, the table is known to have some.
const PROOF: f64 = 0.02;
/// All the pairs must gain this share of the loss, beyond half a nat for each step's length.
const LEAST_GAIN: f64 = 0.005;

/// Adds up to `most` pairs to the course, or none if they do not pay together.
pub(super) fn search(course: &mut Course, most: usize, learnt: &Learnt) -> Result<()> {
    let (before, first_loss, first_step) = (course.found.clone(), course.loss, course.steps);
    let (columns, context) = (course.columns, course.context);
    let resolution = Axis::resolution(columns[0].rows.size);
    let ranker = Ranker::new(&course.stepper.folds, course.axes, resolution);
    let strengths = columns.iter().zip(&learnt.effects).map(|(own, effect)| own.strength(effect));
    // Copied columns tie but for rounding, which must not decide their order.
    let strengths = Vec::from_iter(strengths.map(|own| (1e3 * own) as u64));
    let mut strongest = course.order.clone();
    strongest.sort_by(|&a, &b| strengths[b].cmp(&strengths[a]));
    let mut candidates = ranker.candidates(&strongest, &course.stepper.folds, context)?;
    // The Mondays of a month are so few days that their shared noise would pass for an effect.
    candidates.retain(|pair| {
        let [a, b] = pair.map(|column| columns[column].levels);
        a.source != b.source
            || ![Part::Weekday, Part::Month].iter().all(|own| [a.part, b.part].contains(own))
    });

    let (mut awake, mut kept, mut is_searching) = (Vec::new(), 0, true);
    for pass in 0..MOST_PASSES {
        if is_searching {
            let is_proved = course.loss < (1.0 - PROOF) * first_loss;
            let least = least_surprise(strongest.len(), is_proved.then_some(kept));
            let mut ranked = ranker.rank(&candidates, &course.stepper.folds, context)?;
            ranked.truncate(most.max(SHORTLIST));
            let batch = ranked.iter().take((FIRST_BATCH << pass).min(most - kept));
            let tried = batch.take_while(|own| own.surprise > least).count();
            candidates = ranked[tried..].iter().map(|own| own.columns).collect();
            let known = kept;
            for pair in ranked[..tried].iter().map(|own| own.columns) {
                if course.step(pair, LEAST_ENTRY.at(course.loss))? {
                    awake.push(pair);
                    kept += 1;
                }
            }
            is_searching = known < kept && kept < most;
        }
        if awake.is_empty() || !(course.pass(&mut awake)? || is_searching) {
            break;
        }
    }
    let optimism = 0.5 * (course.steps - first_step) as f64;
    if first_loss - course.loss <= LEAST_GAIN * first_loss + optimism {
        course.found = before;
    } else {
        course.found.offsets = course.stepper.offsets();
    }
    Ok(())
}

/// How many standard deviations a pair among so many `columns` must be above chance.
///
/// At first that is beyond the universal threshold, which the best pair of noise seldom passes. Then
/// it falls with the number of pairs that are `proved`, as in Benjamini and Hochberg's (1995) rule.
fn least_surprise(columns: usize, proved: Option<usize>) -> f64 {
    let pairs = (columns * columns.saturating_sub(1) / 2) as f64;
    let by_chance = |rank: usize| (2.0 * (pairs / rank as f64).max(1.0).ln()).sqrt();
    proved.map_or((by_chance(1) + 0.5).max(3.0), |proved| by_chance(3 * proved + 1))
}
