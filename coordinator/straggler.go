package coordinator

import (
	"cmp"
	"slices"
)

const (
	// silentSeconds is the age at which a report means a frozen or unreachable daemon.
	silentSeconds = 3
	// minWait is the share of its time that a rank must lose, beyond twice the median or a quarter more, to stand out.
	minWait = 0.05
	// skewSeconds covers that daemons report at different moments.
	skewSeconds = 2
)

// Straggler names the rank that holds the others up, or nil if none stands out. In order, that is one whose daemon has
// gone silent, one that waits for data far more than most, or one that is further behind than timing explains.
// Waiting comes before position because an allreduce keeps even the slowest rank level with the rest.
func Straggler(ranks []Rank) *Rank {
	ranks = slices.DeleteFunc(slices.Clone(ranks), func(r Rank) bool { return r.Meeting })
	if len(ranks) < 2 {
		return nil
	}
	// extreme returns the first rank with the greatest measure, that measure, and the lower median.
	extreme := func(measure func(Rank) float64) (worst *Rank, most, median float64) {
		rank := slices.MaxFunc(ranks, func(a, b Rank) int { return cmp.Compare(measure(a), measure(b)) })
		values := make([]float64, len(ranks))
		for i, r := range ranks {
			values[i] = measure(r)
		}
		slices.Sort(values)
		return &rank, measure(rank), values[(len(values)-1)/2]
	}
	if rank, age, _ := extreme(func(r Rank) float64 { return r.Age }); age > silentSeconds {
		return rank
	}
	if rank, wait, usual := extreme(func(r Rank) float64 { return r.Wait }); wait > min(2*usual, usual+0.25)+minWait {
		return rank
	}
	_, rate, _ := extreme(func(r Rank) float64 { return r.Rate })
	if rank, lag, usual := extreme(func(r Rank) float64 { return -float64(r.Epoch*r.Steps + r.Step) }); lag-usual > rate*skewSeconds {
		return rank
	}
	return nil
}
