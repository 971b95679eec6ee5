//! Groups that tie in all but a few columns, and the families that they make if they prove copies.

use std::ops::Range;

use super::super::families::Families;
use super::super::levels::Levels;
use super::Group;
use super::clumps::Clumps;
use super::counts::{Counts, Tally, observations_in};
use crate::linalg::add_scaled;

/// A group, and how many observations it would hold if it had no copies in other groups.
struct Member {
    group: usize,
    row: usize,
    count: f64,
    /// Whether a model cannot tell it from the member before it.
    is_twin: bool,
}

pub(super) struct Suspects {
    varying: Vec<usize>,
    counts: Counts,
    /// Those of each tally, in the order of the varying columns.
    members: Vec<Member>,
    /// Where each tally's members start, and where the last ones end.
    starts: Vec<usize>,
}

impl Suspects {
    pub fn new(
        (groups, counts): (&[Group], &[f64]),
        Clumps { mut varying, keys, most_copies }: Clumps,
        levels: &[Levels],
        classes: usize,
    ) -> Self {
        let key = |(index, group): (usize, &Group)| (keys[group.row], group.class, index);
        let mut keys = Vec::from_iter(groups.iter().enumerate().map(key));
        keys.sort_unstable();
        let tie = |a: &(u64, usize, usize), b: &(u64, usize, usize)| (a.0, a.1) == (b.0, b.1);

        // Members are ordered first by the column in which they lie closest, as copies would.
        let level = |column: usize, group: usize| levels[column].of_row[groups[group].row];
        varying.sort_by_cached_key(|&column| {
            let span = |tied: &[(u64, usize, usize)]| {
                let own = || tied.iter().map(|&(.., group)| u64::from(level(column, group)));
                own().max().unwrap_or(0) - own().min().unwrap_or(0)
            };
            (keys.chunk_by(tie).map(span).sum::<u64>() as f64 / levels[column].len() as f64)
                .to_bits()
        });
        let place = |group: usize| varying.iter().map(move |&column| level(column, group));

        let (mut tallies, mut members, mut starts) = (Vec::new(), Vec::new(), vec![0]);
        for tied in keys.chunk_by_mut(tie) {
            tied.sort_unstable_by(|a, b| place(a.2).cmp(place(b.2)));
            for (index, &(.., group)) in tied.iter().enumerate() {
                let is_twin = index > 0 && place(group).eq(place(tied[index - 1].2));
                members.push(Member {
                    group,
                    row: groups[group].row,
                    count: counts[group],
                    is_twin,
                });
            }
            let count = tied.iter().map(|&(.., group)| counts[group]).sum();
            tallies.push(Tally { pattern: tied[0].0, class: tied[0].1, count });
            starts.push(members.len());
        }
        let counts = Counts { most_copies, ..Counts::new(tallies, classes) };
        Self { varying, counts, members, starts }
    }

    fn members(&self, tallies: Range<usize>) -> &[Member] {
        &self.members[self.starts[tallies.start]..self.starts[tallies.end]]
    }

    /// If the counts show copies, their families and how many observations each group is a part of.
    ///
    /// `chances` writes a row's probability of each `present` class.
    pub fn into_families(
        self,
        present: &[usize],
        chances: impl Fn(usize, &mut [f64]),
    ) -> Option<(Families, Vec<f64>)> {
        let mut own = vec![0.0; present.len()];
        let copies = self.counts.copies(present, |tallies, sums| {
            sums.fill(0.0);
            for member in self.members(tallies) {
                chances(member.row, &mut own);
                add_scaled(sums, member.count, &own);
            }
        });
        if copies.is_none() && present.iter().all(|&class| self.counts.factors[class] == 1.0) {
            return None;
        }
        let (mut of_group, mut parts) =
            (vec![0; self.members.len()], vec![0.0; self.members.len()]);
        let mut number = 0;
        for (index, tally) in self.counts.tallies.iter().enumerate() {
            let copies = copies.unwrap_or(1.0) * self.counts.factors[tally.class];
            for family in cut(self.members(index..index + 1), copies) {
                let observations =
                    observations_in(family.iter().map(|own| own.count).sum(), copies);
                for member in family {
                    (of_group[member.group], parts[member.group]) = (number, observations);
                }
                number += 1;
            }
        }
        Some((Families { varying: self.varying, of_group }, parts))
    }
}

/// Runs of about so many `copies` each, which never part twins.
fn cut(members: &[Member], copies: f64) -> impl Iterator<Item = &[Member]> {
    let (runs, mut index, mut run) = (observations_in(members.len() as f64, copies) as usize, 0, 0);
    members.chunk_by(move |_, next| {
        index += 1;
        let own = if next.is_twin { run } else { index * runs / members.len() };
        std::mem::replace(&mut run, own) == own
    })
}
