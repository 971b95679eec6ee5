//! The hour, weekday and month of a time, in integer arithmetic that SQL and ONNX can repeat.

const DAY: i64 = 86_400;
/// A time is taken as no further from 1970 than so many seconds, so that it fits an integer.
const FARTHEST: f64 = 1e15;

/// A column, an instant, and how many seconds the column's clocks are ahead of UTC from then on.
pub(crate) type ClockChange = [f64; 3];

/// What is read from a column's cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Value,
    Hour,
    /// From Monday.
    Weekday,
    Month,
}

impl Part {
    /// In the order of their stored numbers.
    #[cfg(feature = "python")]
    pub const ALL: [Self; 4] = [Self::Value, Self::Hour, Self::Weekday, Self::Month];

    /// This part of a time in local seconds since 1970, counted from zero.
    #[inline]
    pub(super) fn of(self, local: i64) -> i64 {
        match self {
            Self::Value => local,
            Self::Hour => local.rem_euclid(DAY) / 3600,
            Self::Weekday => (local + 3 * DAY).rem_euclid(7 * DAY) / DAY,
            // Years that start in March end with their leap day (Neri and Schneider 2023).
            Self::Month => {
                let of_era = (local + 719_468 * DAY).rem_euclid(146_097 * DAY) / DAY;
                let of_century = (4 * of_era + 3) % 146_097 / 4;
                let of_year = (4 * of_century + 3) % 1461 / 4;
                ((5 * of_year + 2) / 153 + 2) % 12
            }
        }
    }

    /// How many values the part has.
    pub(super) fn count(self) -> usize {
        match self {
            Self::Value => 0,
            Self::Hour => 24,
            Self::Weekday => 7,
            Self::Month => 12,
        }
    }

    /// The number of the day, week or year in which the part goes round once.
    #[inline]
    pub(super) fn cycle(self, local: i64) -> i64 {
        match self {
            Self::Value => 0,
            Self::Hour => local.div_euclid(DAY),
            Self::Weekday => (local + 3 * DAY).div_euclid(7 * DAY),
            // From about the middle of the month, which is safely within its year.
            Self::Month => (local + (165 - 30 * self.of(local)) * DAY).div_euclid(31_556_952),
        }
    }
}

/// The rising changes of one column's clocks. Without any, they show UTC.
#[derive(Debug, Clone, Default)]
pub(super) struct Zone(Vec<ClockChange>);

impl Zone {
    /// The zone of a column, or `None` if its changes are out of order or shift it by over a day.
    pub fn of(column: usize, changes: &[ClockChange]) -> Option<Self> {
        let own = Vec::from_iter(changes.iter().copied().filter(|own| own[0] == column as f64));
        let are_sound = own.is_sorted_by(|a, b| a[1] < b[1])
            && own.iter().all(|change| change[2].abs() <= DAY as f64);
        are_sound.then_some(Self(own))
    }

    /// What the clocks show at a time, in whole seconds since 1970.
    #[inline]
    pub fn local(&self, time: f64) -> i64 {
        let last = self.0.partition_point(|change| change[1] <= time).saturating_sub(1);
        let offset = self.0.get(last).map_or(0.0, |change| change[2]);
        time.clamp(-FARTHEST, FARTHEST).floor() as i64 + offset as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn months_and_years_follow_the_gregorian_calendar() {
        let mut day = -135_140; // 1 January 1600
        for year in 1600..2500 {
            let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
            let lengths = [31, 28 + i64::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
            for (month, length) in (0..).zip(lengths) {
                for local in [day * DAY, (day + length) * DAY - 1] {
                    assert_eq!(Part::Month.of(local), month);
                    assert_eq!(Part::Month.cycle(local), year - 1970);
                }
                day += length;
            }
        }
    }
}
