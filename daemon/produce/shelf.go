package produce

import (
	"sync"
	"time"
)

// linger is how long an unused feed is kept. A loader describes, meets and opens in separate requests.
const linger = 30 * time.Second

// shelf shares feeds among the requests and ranks that ask for the same one.
type shelf struct {
	mu    sync.Mutex
	feeds map[string]*Feed
}

// take returns the feed under key with one more reference. If there is none, it shelves fresh, which may be nil.
func (s *shelf) take(key string, fresh *Feed) *Feed {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.feeds[key]
	if f == nil {
		if f = fresh; f == nil {
			return nil
		}
		if s.feeds == nil {
			s.feeds = map[string]*Feed{}
		}
		s.feeds[key], f.shelved.key = f, key
	}
	if f.shelved.refs++; f.shelved.expiry != nil {
		f.shelved.expiry.Stop()
	}
	return f
}

// shelved is a feed's place on the shelf, which guards it.
type shelved struct {
	key    string
	refs   int
	expiry *time.Timer
}

func (s *shelf) release(f *Feed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.shelved.refs--; f.shelved.refs > 0 {
		return
	}
	f.shelved.expiry = time.AfterFunc(linger, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.drop(f)
	})
}

func (s *shelf) drop(f *Feed) {
	if f.shelved.refs == 0 && s.feeds[f.shelved.key] == f {
		f.shelved.expiry.Stop()
		delete(s.feeds, f.shelved.key)
		f.whole.Close()
	}
}

func (s *shelf) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.feeds {
		s.drop(f)
	}
}
