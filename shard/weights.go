package shard

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// one is a quota of one row. Quotas are fixed-point numbers, so that sums of them are exact.
const one = 1 << 32

// maxRun is the most copies of a sample that lie together in a line.
const maxRun = 8

// quotas turn weights into the expected number of rows of each sample in an epoch.
//
// A sample's copies lie side by side in the line, so they mostly share a lane: that puts them in different steps, and
// keeps the sample on one host. But a heavy sample would then fill whole ranks with itself. So its copies are cut into
// short runs, and each run is sorted into the line by a hash of its own.
type quotas struct {
	weight func(i int) float64
	n      int
	total  float64
	length int    // of an epoch
	digest uint64 // of the length and every quota
}

func newQuotas(cfg Config, n int) (*quotas, error) {
	q := &quotas{weight: cfg.Weights, n: n, length: cmp.Or(cfg.EpochLength, n)}
	if q.weight == nil {
		q.weight = func(int) float64 { return 1 }
	}
	var lost float64 // Kahan's sum: the quotas must add up to the length within one row.
	for i := range n {
		w := q.weight(i)
		if w < 0 || math.IsNaN(w) || math.IsInf(w, 0) {
			return nil, fmt.Errorf("sample %d has the weight %v; weights must be finite and not negative", i, w)
		}
		w -= lost
		sum := q.total + w
		q.total, lost = sum, (sum-q.total)-w
	}
	if q.total == 0 {
		return nil, errors.New("every sample has the weight 0; give at least one a positive weight")
	}
	if math.IsInf(q.total, 0) || math.IsNaN(q.total) {
		return nil, errors.New("the sum of the weights overflows; scale them down")
	}
	q.digest = fold(mix(tagWeights), uint64(q.length))
	for i := range n {
		q.digest = fold(q.digest, q.of(i))
	}
	return q, nil
}

func (q *quotas) of(i int) uint64 {
	return uint64(math.Round(q.weight(i) / q.total * (float64(q.length) * one)))
}

// runLength keeps a run within a quarter of a lane. It is maxRun for every deal that keeps its shards.
func runLength(d deal) int { return min(max(d.length/(4*d.lanes()), 1), maxRun) }

// sortRuns fills l with one entry for each run: its sample, and its first copy.
func (q *quotas) sortRuns(l *line, run int, hash func(i int) uint64) {
	// Run i is the first of sample i. The few further runs follow.
	type extra struct{ sample, copy int32 }
	var extras []extra
	for i := range q.n {
		for c, quota := run, q.of(i); uint64(c)*one < quota; c += run {
			extras = append(extras, extra{int32(i), int32(c)})
		}
	}
	l.samples = sortByHash(q.n+len(extras), func(i int) uint64 {
		if i < q.n {
			return hash(i)
		}
		return fold(hash(int(extras[i-q.n].sample)), uint64(extras[i-q.n].copy))
	})
	if extras == nil {
		return
	}
	l.copies = make([]int32, len(l.samples))
	for place, i := range l.samples {
		if int(i) >= q.n {
			l.samples[place], l.copies[place] = extras[int(i)-q.n].sample, extras[int(i)-q.n].copy
		}
	}
}

// ofRun returns the quota of a sample's run that starts at the copy first.
func (q *quotas) ofRun(sample, first, run int) uint64 {
	return min(q.of(sample)-uint64(first)*one, uint64(run)*one)
}

// draw fills l with one epoch's rows, by ordered pivotal sampling along the runs.
//
// Each run gets the whole part of its quota. Its fraction meets the fraction carried so far: if they make up a row, one
// of the two gets it, and the other carries the rest; if not, one of them carries both. The odds preserve each quota.
// So a sample gets the floor or the ceiling of its quota, and any stretch of the line is within one row of its own.
// Systematic sampling has these properties too, but few outcomes: for half the data, the odd samples or the even.
func (q *quotas) draw(l, runs *line, run int, key uint64) {
	type row struct{ sample, copy int }
	l.samples = make([]int32, 0, q.length)
	add := func(r row) {
		if r.copy > 0 && l.copies == nil {
			l.copies = make([]int32, q.length)
		}
		if r.copy > 0 {
			l.copies[len(l.samples)] = int32(r.copy)
		}
		l.samples = append(l.samples, int32(r.sample))
	}
	var carrier row
	var carried uint64
	for place := range runs.samples {
		var next row
		next.sample, next.copy = runs.at(place)
		quota := q.ofRun(next.sample, next.copy, run)
		for ; quota >= one; quota -= one {
			add(next)
			next.copy++
		}
		if quota == 0 {
			continue
		}
		chance := fold(key, uint64(place)) >> 33 // in [0, 2^31), so that the products below fit
		switch carried += quota; {
		case carried < one:
			if chance*carried < quota<<31 {
				carrier = next
			}
			continue
		case chance*(2*one-carried) < (one-quota)<<31:
			add(carrier)
			carrier = next
		default:
			add(next)
		}
		carried -= one
	}
	if len(l.samples) < q.length { // Rounding left the last row a hair short.
		add(carrier)
	}
}

// between returns the samples whose runs lie, at least in part, between the rows lo and hi of a fixed line.
func (q *quotas) between(runs *line, lo, hi int) []int32 {
	var samples []int32
	listed := newBitset(q.n)
	var end uint64
	for place := 0; place < len(runs.samples) && end < uint64(hi)*one; place++ {
		sample, first := runs.at(place)
		quota := q.ofRun(sample, first, maxRun)
		end += quota
		if quota > 0 && end > uint64(lo)*one && !listed.has(sample) {
			listed.add(sample)
			samples = append(samples, int32(sample))
		}
	}
	return samples
}
