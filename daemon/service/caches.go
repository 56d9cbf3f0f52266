package service

import (
	"crypto/subtle"
	"errors"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

func (s *Service) listCaches(c *call) error { return c.Reply(s.Cache.List()) }

func (s *Service) removeCache(c *call) error {
	var r wire.RemoveCache
	if err := c.decode(&r); err != nil {
		return err
	}
	if subtle.ConstantTimeCompare([]byte(r.Key), []byte(s.StopKey)) != 1 {
		return errors.New("only a daemon's owner can remove its caches")
	}
	if err := s.Cache.Remove(r.ID); err != nil {
		return err
	}
	return c.Reply(struct{}{})
}
