package client

import (
	"bytes"
	"context"
	"io"
	"sync"
	"time"

	"github.com/shardfeed/shardfeed/daemon/shm"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

// intake keeps a Stream supplied with credit, and owns the memory of its batches.
type intake struct {
	stream    *Stream
	slotBytes int
	region    *shm.Region // nil with the nats transport
	socket    io.Closer
	lent      [][]byte // the nats transport's buffers, in the order in which they are filled
	credit    wire.Credit

	mu     sync.Mutex // batches are released on any goroutine
	free   []int      // slots
	spare  [][]byte   // buffers
	held   int
	closed bool
}

func openIntake(ctx context.Context, conn *Conn, open wire.Open, slotBytes int) (*intake, error) {
	stream, err := conn.Open(ctx, open, nil)
	if err != nil {
		return nil, err
	}
	in := &intake{stream: stream, slotBytes: slotBytes}
	if open.Transport == wire.Shm {
		if in.region, in.socket, err = shm.Claim(conn.home.Socket(), stream.Ticket); err != nil {
			stream.Close()
			return nil, wire.Errorf(wire.Gone, "%v", err)
		}
		for slot := range stream.Slots {
			in.free = append(in.free, slot)
		}
	}
	in.lend(stream.Prefetch)
	return in, nil
}

// lend asks for n batches. It takes the memory that was released last, which the processor's caches may still hold.
func (in *intake) lend(n int) {
	in.credit.Slots = in.credit.Slots[:0]
	before := len(in.lent)
	in.mu.Lock()
	for range n {
		switch {
		case in.region != nil:
			in.credit.Slots = append(in.credit.Slots, pop(&in.free))
		case len(in.spare) > 0:
			in.lent = append(in.lent, pop(&in.spare))
		default:
			in.lent = append(in.lent, make([]byte, in.slotBytes))
		}
	}
	in.mu.Unlock()
	in.stream.Credit(in.credit, in.lent[before:]...)
}

func pop[T any](stack *[]T) T {
	last := len(*stack) - 1
	top := (*stack)[last]
	clear((*stack)[last:])
	*stack = (*stack)[:last]
	return top
}

func (in *intake) next(ctx context.Context) (*Batch, error) {
	start := time.Now()
	header, err := in.stream.Next(ctx)
	if err != nil {
		return nil, err
	}
	in.credit.Taken++
	in.credit.Waited += time.Since(start).Seconds()
	b := &Batch{Batch: header, from: in}
	if in.region == nil {
		b.data, in.lent[0], in.lent = in.lent[0], nil, in.lent[1:]
	} else {
		b.data = in.region.Bytes[b.Slot*in.stream.SlotStride:][:in.slotBytes:in.slotBytes]
	}
	in.mu.Lock()
	in.held++
	hoarding := in.region != nil && len(in.free) == 0
	in.mu.Unlock()
	if hoarding { // The caller keeps every spare slot, so this batch must leave its own.
		data := bytes.Clone(b.data)
		b.Release()
		b.data = data
	}
	in.lend(1)
	return b, nil
}

func (in *intake) release(b *Batch) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.held--
	if in.region != nil {
		in.free = append(in.free, b.Slot)
	} else if !in.closed && len(in.spare) < in.stream.Prefetch {
		in.spare = append(in.spare, b.data)
	}
	in.unmapIfUnused()
}

func (in *intake) close() {
	in.stream.Close()
	if in.socket != nil {
		_ = in.socket.Close()
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed, in.lent, in.spare = true, nil, nil
	in.unmapIfUnused()
}

func (in *intake) unmapIfUnused() {
	if in.closed && in.held == 0 && in.region != nil {
		in.region.Close()
	}
}
