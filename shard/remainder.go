package shard

import (
	"fmt"
	"math/bits"
)

// remainder returns the places of the first line that some stretches have left unseen, in order.
// Each stretch costs its own rows and one pass over a bit for each place, so many stretches stay cheap.
func (o *Order) remainder(epoch int, done []stretch) *line {
	r := recipe{n: o.full.length, done: fmt.Sprint(o.cfg.Shuffle, o.cfg.Seed, epoch, done)}
	return o.cfg.Lines.get(r, func(l *line) {
		left := o.full.length
		seen, taken := newBitset(left), newBitset(left)
		for k, s := range done {
			d := o.keyedDeal(left, s, epoch, k)
			clear(taken)
			for row := range d.lanes() {
				for step := range s.steps {
					if place, valid := d.place(step, row); valid {
						taken.add(place)
					}
				}
			}
			seen.addAmongAbsent(taken)
			left -= d.taken(s.steps)
		}
		l.samples = make([]int32, 0, left)
		for place := range o.full.length {
			if !seen.has(place) {
				l.samples = append(l.samples, int32(place))
			}
		}
	})
}

// keyedDeal returns the deal of an epoch's k-th stretch, which finds length places left.
func (o *Order) keyedDeal(length int, s stretch, epoch, k int) deal {
	d := o.deal(length, s.ranks, s.rows)
	d.key = fold(epochKey(tagLane, o.cfg.Seed, epoch), uint64(k))
	return d
}

// A bitset has a spare word at its end, so that 64 bits can be read from any of its places.
type bitset []uint64

func newBitset(n int) bitset { return make(bitset, n/64+2) }

func (b bitset) has(i int) bool { return b[i/64]>>(i%64)&1 != 0 }

func (b bitset) add(i int) { b[i/64] |= 1 << (i % 64) }

// addAmongAbsent adds, for each k in picks, the k-th number that b lacks.
func (b bitset) addAmongAbsent(picks bitset) {
	var k uint
	for w, word := range b[:len(b)-1] {
		absent := ^word
		count := uint(bits.OnesCount64(absent))
		picked := (picks[k/64]>>(k%64) | picks[k/64+1]<<(64-k%64)) & (1<<count - 1)
		for ; picked != 0; picked, absent = picked>>1, absent&(absent-1) {
			b[w] |= absent & -absent * (picked & 1)
		}
		k += count
	}
}
