package service

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/shardfeed/shardfeed/daemon/status"
	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops/kernel/cpu"
)

// verbReport asks a member for its status.Report.
const verbReport = "report"

// Report describes this daemon alone, and sends no message.
func (s *Service) Report() status.Report {
	r := status.Report{
		Version: wire.Version, PID: os.Getpid(), Started: s.started, Threads: s.Threads, CPU: cpu.Active.String(),
		Problems: s.Bus.Problems(), Cache: s.Cache.Stats(), Produce: s.Engine.Stats(), Streams: []status.Stream{},
	}
	r.Recent = s.meter.Read(time.Now(), &r)
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Batches, r.Waited = s.batches, s.waited
	for _, v := range s.streams {
		stats := v.stream.Stats()
		r.Batches, r.Waited = r.Batches+stats.Batches, r.Waited+stats.Waited
		r.Streams = append(r.Streams, status.Stream{
			Job: v.request.Job, Name: v.request.Name, Rank: v.request.Rank, WorldSize: v.request.WorldSize,
			Transport: v.request.Transport, Stats: stats, Shard: v.cursor.Stats(),
		})
	}
	return r
}

// Status asks every member. One that does not answer within a few seconds has no Report.
func (s *Service) Status(ctx context.Context) status.Status {
	whole := status.Status{Daemon: s.Name}
	var answers map[string][]byte
	var asking sync.WaitGroup
	asking.Go(func() { answers = s.Bus.Gather(ctx, verbReport, nil) })
	asking.Go(func() { whole.Jobs = s.Coordinator.Jobs(ctx) })
	members := s.Bus.Members(ctx)
	asking.Wait()
	for _, m := range members {
		member := status.Member{Member: m}
		if m.Name == s.Name {
			member.Report = new(s.Report())
		} else if json.Unmarshal(answers[m.Name], &member.Report) != nil {
			member.Report = nil
		}
		whole.Members = append(whole.Members, member)
	}
	return status.Judge(whole)
}

func (s *Service) answerReport([]byte) []byte {
	report, _ := json.Marshal(s.Report()) // Nothing reads as a silent member.
	return report
}

func (s *Service) status(c *call) error { return c.Reply(s.Status(c.Context())) }

func (s *Service) stop(c *call) error {
	var r wire.Stop
	if err := c.decode(&r); err != nil {
		return err
	}
	if subtle.ConstantTimeCompare([]byte(r.Key), []byte(s.StopKey)) != 1 {
		return errors.New("only its owner can stop a daemon")
	}
	defer s.Stop()
	return c.Reply(struct{}{})
}
