package shard

import "math/bits"

// A deal cuts the places [0, length) of a line into steps of equal batches.
type deal struct {
	length      int
	ranks, rows int
	shuffled    bool
	key         uint64 // permutes the lanes
}

// lanes returns the rows in a global batch.
func (d deal) lanes() int { return d.ranks * d.rows }

// shardRows returns the rows that each rank gets, valid or not.
func (d deal) shardRows() int { return ceilDiv(d.length, d.ranks) }

func (d deal) steps(dropLast bool) int {
	if dropLast {
		return d.length / d.lanes()
	}
	return ceilDiv(d.length, d.lanes())
}

// shard returns the places that a rank owns when shuffled: its lanes, however many they are.
func (d deal) shard(rank int) (lo, hi int) {
	return mulDiv(rank, d.length, d.ranks), mulDiv(rank+1, d.length, d.ranks)
}

// place returns what a row holds in a step. Row r*rows+i of the global batch is row i of rank r.
func (d deal) place(step, row int) (place int, valid bool) {
	if !d.shuffled {
		size := d.shardRows()
		start, i := row/d.rows*size, step*d.rows+row%d.rows
		return (start + i%size) % d.length, i < size && start+i < d.length
	}
	start := mulDiv(row, d.length, d.lanes())
	size := mulDiv(row+1, d.length, d.lanes()) - start
	if size == 0 {
		return start, false
	}
	valid = step < size
	if !valid {
		step = 0
	}
	return start + permute(fold(d.key, uint64(row)), size, step), valid
}

// taken returns the valid rows in the first steps, which must stop before the last.
func (d deal) taken(steps int) int {
	if d.shuffled {
		return steps * d.lanes()
	}
	size, each := d.shardRows(), steps*d.rows
	return d.length/size*each + min(d.length%size, each)
}

// sameAs reports whether two deals of one line put the same samples in each step.
func (d deal) sameAs(other deal) bool {
	return d.lanes() == other.lanes() && (d.shuffled || d.ranks == other.ranks)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// mulDiv returns a*b/c, for a <= c, where the product may overflow.
func mulDiv(a, b, c int) int {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	quotient, _ := bits.Div64(hi, lo, uint64(c))
	return int(quotient)
}
