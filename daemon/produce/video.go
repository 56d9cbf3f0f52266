package produce

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// A video file can only be decoded from its start, and only decoding it to its end tells how long it is.
// So a miss decodes all of it, caches every frame that may be needed, and caches the length as a value of its own.

// lengthField is the cache's field number for a video's length.
const lengthField = math.MaxInt32

// maxHeldBytes bounds the frames kept from a first decoding, while it is not known which of them the row wants.
const maxHeldBytes = 64 << 20

var errEnough = errors.New("no more frames are needed")

// streamed reports whether a field of sample i comes from a video file.
func (f *Feed) streamed(i, field int) bool {
	return timed(&f.listing.Fields()[field]) && f.listing.Sequential(i)
}

// length returns the number of frames of the job's sample, if that is known without decoding.
func (s *supply) length(j *job) (int, bool) {
	length, exact := s.listing.Frames(j.index)
	if exact || !slices.ContainsFunc(s.needs, func(field int) bool { return s.streamed(j.index, field) }) {
		return length, true
	}
	if j.fresh {
		return 0, false
	}
	if value := s.db.Read(j.cacheKey(lengthField, 0), &j.name); value != nil {
		return int(binary.LittleEndian.Uint64(value)), true
	}
	return 0, false
}

// eachFrame runs a video decoder and returns how many frames visit was shown.
func (f *Feed) eachFrame(t *turn, i, field int, visit func(frame int, data sample.Data) error) (length int, err error) {
	t.yield()
	if !t.enter(f.engine.videos) {
		return 0, t.ctx.Err()
	}
	defer func() { <-f.engine.videos }()
	err = f.listing.EachFrame(t.ctx, i, field, func(frame int, data sample.Data) error {
		defer t.yield()
		length = frame + 1
		t.done.Add(1)
		return visit(frame, data)
	})
	if err == nil && length == 0 {
		err = sample.Badf("it has no frames")
	}
	return length, inField(field, err)
}

// completeVideo is complete for a video file, which has one field with frames.
func (s *supply) completeVideo(t *turn, j *job) error {
	field := s.needs[slices.IndexFunc(s.needs, func(field int) bool { return s.streamed(j.index, field) })]
	if j.missing[0] == unknownLength {
		held := map[int][]byte{}
		value, err := s.once(t, j.cacheKey(lengthField, 0), func() ([]byte, error) { return s.scan(t, j, field, held) })
		if err != nil {
			return err
		}
		if err := s.gatherFrames(j, int(binary.LittleEndian.Uint64(value))); err != nil {
			return err
		}
		j.missing = slices.DeleteFunc(j.missing, func(p place) bool {
			value := held[s.frameOf(j, p)]
			if value != nil {
				s.deliver(t, j, p, value)
			}
			return value != nil
		})
	}
	if len(j.missing) == 0 {
		return nil
	}
	return s.pickFrames(t, j, field)
}

// scan decodes a video of unknown length, fills held with its first frames, and returns the value for its length.
func (s *supply) scan(t *turn, j *job, field int, held map[int][]byte) ([]byte, error) {
	heldBytes := 0
	length, err := s.eachFrame(t, j.index, field, func(frame int, data sample.Data) error {
		worthCaching := s.anyFrame && s.db.Admits()
		if heldBytes > maxHeldBytes && !worthCaching {
			return nil
		}
		value, err := s.prepareFrame(t, j, field, data)
		if heldBytes += len(value); err == nil && heldBytes <= maxHeldBytes {
			held[frame] = value
		}
		if err == nil && worthCaching {
			s.keep(t, j, j.cacheKey(field, frame), value)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	value := binary.LittleEndian.AppendUint64(nil, uint64(length))
	s.db.Put(j.cacheKey(lengthField, 0), value)
	return value, nil
}

// pickFrames decodes a video of known length as far as its last missing frame.
func (s *supply) pickFrames(t *turn, j *job, field int) error {
	left := j.missing
	_, err := s.eachFrame(t, j.index, field, func(frame int, data sample.Data) error {
		if frame != s.frameOf(j, left[0]) {
			return nil
		}
		value, err := s.prepareFrame(t, j, field, data)
		if err != nil {
			return err
		}
		s.deliver(t, j, left[0], value)
		if left = left[1:]; len(left) == 0 {
			return errEnough
		}
		return nil
	})
	if len(left) == 0 {
		return nil
	}
	if err == nil {
		err = inField(field, sample.Badf("it decodes to fewer than the %d frames that it had before", j.in.Length))
	}
	return err
}

func (s *supply) prepareFrame(t *turn, j *job, field int, data sample.Data) (value []byte, err error) {
	err = s.decode(t, j.index, field, data, func(d decoded) error {
		value, err = s.prepareValue(t, field, d)
		return err
	})
	return value, err
}
