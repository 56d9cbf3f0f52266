package coordinator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

func (r *room) view() view {
	var v view
	for _, e := range r.note().Seats {
		v = append(v, guest{e, r.c.cfg.Daemon})
	}
	for daemon, p := range r.peers {
		for _, e := range p.Seats {
			v = append(v, guest{e, daemon})
		}
	}
	return v
}

func (r *room) waitingFor() (doing string, arrived int) {
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	v := r.view()
	if len(v.groups()) > 1 {
		return "waiting to tell every rank of " + r.place.title() + " that they differ", len(v)
	}
	return fmt.Sprintf("waiting for %s of %s", cmp.Or(v.missing(), "the other ranks"), r.place.title()), len(v)
}

// follow starts the local seats that equal one which has started, since its meeting speaks for them too.
func (r *room) follow(others []entry) {
	followed := false
	for _, s := range r.seats {
		if !s.waiting() {
			continue
		}
		i := slices.IndexFunc(others, func(e entry) bool {
			return e.started() && e.Digest == s.Digest && (s.Rank != AutoRank || s.Roster != "" && e.Roster == s.Roster)
		})
		if i >= 0 {
			r.start(s, others[i].Party)
			followed = true
		}
	}
	if followed {
		r.changed()
	}
}

func (r *room) start(s *seat, party int) {
	if party < s.WorldSize {
		if missing := r.view().missing(); missing != "" {
			s.warnings = []string{fmt.Sprintf("%s starts without comparing its data and settings with %s%s",
				r.place.title(), missing, r.excuse())}
		}
	}
	s.start(party)
}

// startAll announces at once: the workers may be done and gone before a delayed note would leave.
func (r *room) startAll(party int) {
	for _, s := range r.seats {
		if s.waiting() {
			r.start(s, party)
		}
	}
	r.announce(nil)
}

// judge starts or fails the waiting seats if the time has come.
func (r *room) judge(now time.Time) {
	r.follow(r.note().Seats)
	var first *seat // the waiting seat whose timeout ends first
	for _, s := range r.seats {
		if s.waiting() && (first == nil || s.arrived.Add(s.timeout).Before(first.arrived.Add(first.timeout))) {
			first = s
		}
	}
	if first == nil || r.explaining {
		return
	}
	overdue := now.Sub(first.arrived) >= first.timeout
	all := r.view()
	if len(all) > r.arrivals {
		r.lastArrival = now
	}
	r.arrivals = len(all)
	v := all.withoutLeavers()
	if overdue && !first.inferred {
		v = all // If a run that differs has not made way by now, it is the reason for the wait.
	}
	patience := r.c.pace.together
	if !r.c.cfg.Clustered {
		patience = r.c.pace.alone
	}
	// stalled says that nobody else should be expected.
	stalled := overdue || now.Sub(r.lastArrival) >= patience ||
		!r.c.cfg.Clustered && first.localSize > 0 && v.filled() >= first.localSize

	if groups := v.groups(); len(groups) > 1 {
		r.judgeDifference(now, v, groups, overdue, stalled && (first.inferred || !v.oneWorldSize()))
		return
	}
	r.differs = time.Time{}
	switch filled := v.filled(); {
	case filled == first.WorldSize && r.number(v):
		r.startAll(filled)
	case filled < first.WorldSize && first.inferred && stalled:
		r.startAll(filled)
	case filled > first.WorldSize && stalled:
		r.fail(failure{Waiting: true, Message: fmt.Sprintf("%s has %d workers for a world size of %d, on %s",
			r.place.title(), filled, first.WorldSize, v.daemons())})
	case overdue:
		r.fail(failure{Waiting: true, Message: fmt.Sprintf("%s waited %s for %s; it has %s%s", r.place.title(),
			first.timeout, cmp.Or(v.missing(), "its daemons to confirm the ranks"), v, r.excuse())})
	}
}

// judgeDifference holds the verdict until every rank is there to hear it. Nothing then needs to remember it for late
// ranks, which could not be told from those of the job's next run. One daemon words it, for all.
func (r *room) judgeDifference(now time.Time, v view, groups []view, overdue, stalled bool) {
	if r.differs.IsZero() {
		r.differs = now
	}
	whole := stalled || v.filled() >= v.worldSize() || slices.ContainsFunc(v, guest.started)
	speaker := !slices.ContainsFunc(v, func(g guest) bool { return !g.started() && g.daemon < r.c.cfg.Daemon })
	if due := whole && speaker && now.Sub(r.differs) >= r.c.pace.settle; !due && !overdue {
		return
	}
	r.explaining = true
	r.c.running.Go(func() {
		cause := r.c.explain(r.id, groups)
		f := failure{Waiting: true, Message: fmt.Sprintf("the ranks of %s disagree: %s", r.place.title(), cause)}
		for _, group := range groups {
			f.Digests = append(f.Digests, group[0].Digest)
		}
		r.c.mu.Lock()
		defer r.c.mu.Unlock()
		r.explaining, r.differs = false, time.Time{}
		// Another daemon may have spoken first, or the odd worker may have left.
		if r.c.ctx.Err() == nil && r.waiting() && len(r.view().groups()) > 1 {
			r.epitaph, r.buriedAt = cause, time.Now()
			r.fail(f)
		}
	})
}

// number gives ranks to the workers that asked for one, and reports whether all daemons have come to the same
// numbering. Views differ for a moment when a worker dies, and two workers with one rank would go unnoticed.
func (r *room) number(v view) bool {
	ranks, roster := v.numbering()
	if len(ranks) == 0 {
		return true
	}
	for _, s := range r.seats {
		if s.waiting() && s.Roster != roster {
			s.Roster, s.proposed = roster, ranks[s.Worker]
			r.dirty = true
		}
	}
	return !slices.ContainsFunc(v, func(g guest) bool {
		return !g.started() && g.daemon != r.c.cfg.Daemon && g.Roster != roster
	})
}

// excuse adds what is known about why ranks are missing.
func (r *room) excuse() string {
	var reasons []string
	if !r.c.cfg.Clustered {
		reasons = append(reasons, fmt.Sprintf("daemon %s is not in a cluster, and sees only its own workers", r.c.cfg.Daemon))
	}
	if r.c.cfg.Problems != nil {
		problems := r.c.cfg.Problems()
		for _, problem := range problems[:min(len(problems), 3)] {
			reasons = append(reasons, r.c.cfg.Daemon+" says: "+problem)
		}
	}
	epitaph := r.epitaph
	for _, p := range r.peers {
		epitaph = max(epitaph, p.Epitaph)
	}
	if epitaph != "" {
		reasons = append(reasons, "an earlier meeting under this name failed: "+epitaph)
	}
	if len(reasons) == 0 {
		return ""
	}
	return " (" + strings.Join(reasons, "; ") + ")"
}
