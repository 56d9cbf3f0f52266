package ops

import "slices"

// A clip is the choices of frames on one track, up to the first op that multiplies frames. Later choices are among
// crops or tiles, whose number is not known before decoding.
type clip struct {
	*track
	choices []*stage
	common  int // how many of them come before the view
}

func (plan *Plan) addClip(t *track) {
	if slices.ContainsFunc(plan.clips, func(c clip) bool { return c.track == t }) {
		return
	}
	c := clip{track: t}
	for i, s := range t.all {
		if splits(s) {
			break
		}
		if samples(s) {
			c.choices = append(c.choices, s)
			if i < len(plan.common) {
				c.common++
			}
		}
	}
	plan.clips = append(plan.clips, c)
}

// Frames appends the frames that a row needs from a sample of the given length, ascending and without repeats.
// Where no plane with a time axis is read, that is frame 0.
func (plan *Plan) Frames(dst []int, key Key, length int) []int {
	if !plan.reads {
		return append(dst, 0)
	}
	return plan.choose(dst, key.seed(), length)
}

// Reachable is Frames for all epochs together. After a random choice that is every frame.
func (plan *Plan) Reachable(dst []int, length int) []int {
	for _, c := range plan.clips {
		if plan.reads && slices.ContainsFunc(c.choices, func(s *stage) bool { return s.draws }) {
			return everyFrame(dst, length)
		}
	}
	return plan.Frames(dst, Key{}, length)
}

// NeedsLength reports whether the shapes of a chain may depend on how many frames the first sample has.
func NeedsLength(steps []Step) bool {
	stages, _ := compile(steps)
	return !slices.ContainsFunc(stages, samples)
}

func everyFrame(dst []int, length int) []int {
	for frame := range length {
		dst = append(dst, frame)
	}
	return dst
}

func (plan *Plan) choose(dst []int, seed uint64, length int) []int {
	start := len(dst)
	if length == 0 {
		return dst
	}
	if len(plan.clips) == 0 {
		return append(dst, 0) // Only a size is wanted.
	}
	for i := range plan.clips {
		c := &plan.clips[i]
		if len(c.choices) == 0 {
			return everyFrame(dst[:start], length)
		}
		for repeat := range c.count {
			for place := range c.choices[len(c.choices)-1].picks {
				dst = append(dst, c.source(place, length, seed, repeat))
			}
		}
	}
	slices.Sort(dst[start:])
	return dst[:start+len(slices.Compact(dst[start:]))]
}

// source traces a place in the clip back to its frame.
func (c *clip) source(place, length int, rowSeed uint64, repeat int) int {
	for i := len(c.choices) - 1; i >= 0; i-- {
		s, seed, among := c.choices[i], rowSeed, length
		if i >= c.common {
			seed = c.seed(rowSeed, repeat)
		}
		if i > 0 {
			among = c.choices[i-1].picks
		}
		place = s.pick(place, among, s.random(seed))
	}
	return place
}

// picked remembers a stage's last choice, which every frame of the row asks for.
type picked struct {
	stage  *stage
	seed   uint64
	length int
	frames []int
}

func (m *picked) by(s *stage, seed uint64, length int) []int {
	if m.stage != s || m.seed != seed || m.length != length {
		*m = picked{s, seed, length, m.frames[:0]}
		for place := range s.picks {
			m.frames = append(m.frames, s.pick(place, length, s.random(seed)))
		}
	}
	return m.frames
}

// linspace returns point i of n, spread evenly from 0 to stop and rounded down. It computes in float32, as TensorFlow
// does: exact arithmetic would choose other frames.
func linspace(stop, n, i int) int {
	switch i {
	case 0:
		return 0
	case n - 1:
		return stop
	}
	return int(float32(stop) / float32(n-1) * float32(i))
}
