package coordinator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// maxListed bounds the ranks or daemons that a message spells out.
const maxListed = 8

// guest is a seat on any daemon.
type guest struct {
	entry
	daemon string
}

// view is who is in a room, as one daemon sees it. Its methods are pure, and depend on no order.
type view []guest

func byDaemon(a, b guest) int {
	return cmp.Or(strings.Compare(a.daemon, b.daemon), strings.Compare(a.Worker, b.Worker))
}

// ranks lists the ranks that are taken, in order, and counts the workers without one.
func (v view) ranks() (taken []int, unranked int) {
	for _, g := range v {
		if g.Rank == AutoRank {
			unranked++
		} else {
			taken = append(taken, g.Rank)
		}
	}
	slices.Sort(taken)
	return slices.Compact(taken), unranked
}

// filled counts the ranks that have a worker.
func (v view) filled() int {
	taken, unranked := v.ranks()
	return len(taken) + unranked
}

func (v view) worldSize() (largest int) {
	for _, g := range v {
		largest = max(largest, g.WorldSize)
	}
	return largest
}

func (v view) oneWorldSize() bool {
	return !slices.ContainsFunc(v, func(g guest) bool { return g.WorldSize != v[0].WorldSize })
}

// groups splits the view into those who agree, the largest group first.
func (v view) groups() []view {
	byDigest := map[string]view{}
	for _, g := range v {
		byDigest[g.Digest] = append(byDigest[g.Digest], g)
	}
	if len(byDigest) == 1 {
		return []view{v}
	}
	byRank := func(a, b guest) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), byDaemon(a, b)) }
	for _, group := range byDigest {
		slices.SortFunc(group, byRank)
	}
	return slices.SortedFunc(maps.Values(byDigest), func(a, b view) int {
		return cmp.Or(cmp.Compare(len(b), len(a)), byRank(a[0], b[0]))
	})
}

// withoutLeavers drops a run that has begun to lose ranks and that nobody waits to join. A job that restarts, or moves
// on to other settings under one name, is thus not compared with its own slower ranks.
func (v view) withoutLeavers() view {
	var staying view
	for _, group := range v.groups() {
		if filled := group.filled(); slices.ContainsFunc(group, func(g guest) bool { return g.Party <= filled }) {
			staying = append(staying, group...)
		}
	}
	return staying
}

// numbering deals the free ranks to the workers without one, by daemon name, and hashes the result.
// Workers that have started keep theirs, so one that asks again after its daemon's restart gets the same rank.
func (v view) numbering() (ranks map[string]int, roster string) {
	taken, _ := v.ranks()
	unranked := slices.DeleteFunc(slices.Clone(v), func(g guest) bool { return g.Rank != AutoRank })
	slices.SortFunc(unranked, byDaemon)
	ranks = make(map[string]int, len(unranked))
	var texts []string
	next := 0
	for _, g := range unranked {
		for ; len(taken) > 0 && taken[0] == next; next++ {
			taken = taken[1:]
		}
		ranks[g.Worker] = next
		texts = append(texts, g.Worker, strconv.Itoa(next))
		next++
	}
	return ranks, hash(texts...)
}

// missing words who has not come, or is empty.
func (v view) missing() string {
	taken, unranked := v.ranks()
	switch short := v.worldSize() - len(taken) - unranked; {
	case short <= 0:
		return ""
	case unranked > 0:
		return fmt.Sprintf("%d of its %d ranks", short, v.worldSize())
	}
	return wordRanks(gaps(taken, v.worldSize()))
}

func (v view) daemons() string {
	var names []string
	for _, g := range v {
		names = append(names, g.daemon)
	}
	slices.Sort(names)
	return list(slices.Compact(names))
}

// String words who is there, such as "ranks 0-3 on alder, birch".
func (v view) String() string {
	taken, unranked := v.ranks()
	if unranked > 0 {
		return fmt.Sprintf("%d of the workers, on %s", len(v), v.daemons())
	}
	var spans []span
	for _, rank := range taken {
		if last := len(spans) - 1; last >= 0 && spans[last].last == rank-1 {
			spans[last].last = rank
		} else {
			spans = append(spans, span{rank, rank})
		}
	}
	return wordRanks(spans) + " on " + v.daemons()
}

type span struct{ first, last int }

// gaps lists what sorted ranks leave out of a world.
func gaps(taken []int, worldSize int) []span {
	var spans []span
	next := 0
	for _, rank := range append(slices.Clip(taken), worldSize) {
		if rank > next {
			spans = append(spans, span{next, rank - 1})
		}
		next = rank + 1
	}
	return spans
}

func wordRanks(spans []span) string {
	var words []string
	for _, s := range spans {
		if s.last-s.first > 2 {
			words = append(words, fmt.Sprintf("%d-%d", s.first, s.last))
			continue
		}
		for rank := s.first; rank <= s.last; rank++ {
			words = append(words, strconv.Itoa(rank))
		}
	}
	if len(spans) == 1 && spans[0].first == spans[0].last {
		return "rank " + words[0]
	}
	return "ranks " + list(words)
}

func list(words []string) string {
	if len(words) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:maxListed], ", "), len(words)-maxListed)
	}
	return strings.Join(words, ", ")
}
