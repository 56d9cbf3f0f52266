package coordinator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
)

const (
	// fanOut is the number of parts that a range of rows is split into. Four rounds search 16 million.
	fanOut      = 64
	explainWait = 10 * time.Second
	askWait     = 4 * time.Second
	// maxValue bounds a setting's text in an answer, and shownValue in a message.
	maxValue   = 32 << 10
	shownValue = 200
)

// question asks a daemon about one of its seats. With no range and no key, it asks for the settings.
type question struct {
	Room   string `json:"room"`
	Worker string `json:"worker"`
	// From and To ask for hashes of the parts of a range of rows, and for the key at From.
	From int `json:"from,omitempty"`
	To   int `json:"to,omitempty"`
	// Key asks whether the listing has it.
	Key []byte `json:"key,omitempty"`
}

type answer struct {
	// Seated is false once the worker has gone, and Listed while its listing is not open.
	Seated   bool      `json:"seated"`
	Listed   bool      `json:"listed"`
	Settings []Setting `json:"settings,omitempty"`
	Position string    `json:"position,omitempty"`
	Listing  string    `json:"listing,omitempty"`
	Len      int       `json:"len,omitempty"`
	Parts    []uint64  `json:"parts,omitempty"`
	Key      []byte    `json:"key,omitempty"`
	Has      bool      `json:"has,omitempty"`
}

func (c *Coordinator) questionSubject(daemon string) string {
	return c.cfg.Prefix + ".question." + hash(daemon)
}

func (c *Coordinator) answer(m *nats.Msg) {
	var q question
	if json.Unmarshal(m.Data, &q) != nil {
		return
	}
	var a answer
	var loans []*loan
	c.mu.Lock()
	if r := c.rooms[q.Room]; r != nil && r.seats[q.Worker] != nil {
		s := r.seats[q.Worker]
		a.Seated, loans = true, slices.Clone(s.loans)
		if q.To == 0 && q.Key == nil {
			a.Position = s.position
			for _, setting := range s.settings {
				if len(setting.Value) > maxValue {
					setting.Value = setting.Value[:maxValue] + hash(setting.Value)
				}
				a.Settings = append(a.Settings, setting)
			}
		}
	}
	c.mu.Unlock()
	if len(loans) > 0 {
		loans[len(loans)-1].use(func(rows Rows) { a.read(rows, q) })
	}
	c.send(m.Reply, "", a)
}

func (a *answer) read(rows Rows, q question) {
	a.Listed, a.Listing, a.Len = true, rows.Digest(), rows.Len()
	if q.Key != nil {
		var key []byte
		for i := 0; i < a.Len && !a.Has; i++ {
			key = rows.AppendKey(key[:0], i)
			a.Has = bytes.Equal(key, q.Key)
		}
	}
	if q.From < 0 || q.From >= min(q.To, a.Len) {
		return
	}
	a.Key, a.Parts = rows.AppendKey(nil, q.From), make([]uint64, fanOut)
	size := partSize(q.From, q.To)
	for i := q.From; i < min(q.To, a.Len); i++ {
		part := &a.Parts[(i-q.From)/size]
		// The odd multiplier makes the sum depend on the rows' order.
		*part = *part*0x9e3779b97f4a7c15 + rows.RowHash(i) + 1
	}
}

func partSize(from, to int) int { return (to - from + fanOut - 1) / fanOut }

// inquiry compares the seats of two groups that differ.
type inquiry struct {
	c     *Coordinator
	room  string
	sides [2]view
}

// explain words the first difference between the two largest groups.
func (c *Coordinator) explain(room string, groups []view) string {
	ctx, cancel := context.WithTimeout(c.ctx, explainWait)
	defer cancel()
	in := inquiry{c, room, [2]view{groups[0], groups[1]}}
	text, err := in.difference(ctx)
	if err != nil {
		text = fmt.Sprintf("the data or settings of %s differ from those of %s (no more is known: %v)", groups[1], groups[0], err)
	}
	if others := slices.Concat(groups[2:]...); len(others) > 0 {
		text += fmt.Sprintf("; yet another difference lies with %s", others)
	}
	return text
}

// ask puts a question to each side.
func (in inquiry) ask(ctx context.Context, questions ...question) (answers [2]answer, err error) {
	var both errgroup.Group
	for i, side := range in.sides {
		both.Go(func() error {
			q := questions[i%len(questions)]
			q.Room, q.Worker = in.room, side[0].Worker
			data, _ := json.Marshal(q)
			for ctx.Err() == nil {
				attempt, cancel := context.WithTimeout(ctx, askWait)
				m, err := in.c.cfg.Conn.RequestWithContext(attempt, in.c.questionSubject(side[0].daemon), data)
				cancel()
				if err == nil {
					return json.Unmarshal(m.Data, &answers[i])
				}
				time.Sleep(in.c.pace.resend)
			}
			return fmt.Errorf("%s does not answer", side[0].daemon)
		})
	}
	if err := both.Wait(); err != nil {
		return answers, err
	}
	needRows := questions[0].To > 0 || questions[0].Key != nil
	if !answers[0].Seated || !answers[1].Seated || needRows && (!answers[0].Listed || !answers[1].Listed) {
		return answers, errors.New("a worker has left")
	}
	return answers, nil
}

// difference goes from causes to effects: a setting may change the listing, and both change the position.
func (in inquiry) difference(ctx context.Context) (string, error) {
	if a, b := in.sides[0][0].WorldSize, in.sides[1][0].WorldSize; a != b {
		return in.contrast("world_size", strconv.Itoa(a), strconv.Itoa(b)), nil
	}
	got, err := in.ask(ctx, question{})
	if err != nil {
		return "", err
	}
	for _, s := range slices.Concat(got[0].Settings, got[1].Settings) {
		if a, b := valueOf(got[0].Settings, s.Name), valueOf(got[1].Settings, s.Name); a != b {
			return in.contrast(s.Name, a, b), nil
		}
	}
	if got[0].Listed && got[1].Listed && got[0].Listing == got[1].Listing {
		return in.contrast("the starting position", got[0].Position, got[1].Position), nil
	}
	return in.firstRow(ctx, [2]int{got[0].Len, got[1].Len})
}

func valueOf(settings []Setting, name string) string {
	if i := slices.IndexFunc(settings, func(s Setting) bool { return s.Name == name }); i >= 0 {
		return settings[i].Value
	}
	return "not set"
}

// contrast shows two values, or of long ones the part where they begin to differ.
func (in inquiry) contrast(name, a, b string) string {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if from := same - shownValue/2; from > 0 && max(len(a), len(b)) > shownValue {
		a, b = "..."+a[from:], "..."+b[from:]
	}
	return fmt.Sprintf("%s is %s for %s, but %s for %s", name, clip(a, shownValue), in.sides[0], clip(b, shownValue), in.sides[1])
}

func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

// firstRow narrows down the first row that differs, so that no listing has to travel.
func (in inquiry) firstRow(ctx context.Context, lengths [2]int) (string, error) {
	from, to := 0, max(lengths[0], lengths[1], 1)
	for {
		got, err := in.ask(ctx, question{From: from, To: to})
		if err != nil {
			return "", err
		}
		part := 0
		for part < min(len(got[0].Parts), len(got[1].Parts)) && got[0].Parts[part] == got[1].Parts[part] {
			part++
		}
		switch size := partSize(from, to); {
		case part == fanOut:
			return fmt.Sprintf("the classes or fields of %s differ from those of %s, though their files are alike",
				in.sides[1], in.sides[0]), nil
		case to-from == 1:
			return in.wordRow(ctx, from, got)
		default:
			from += part * size
			to = min(to, from+size)
		}
	}
}

func (in inquiry) wordRow(ctx context.Context, row int, got [2]answer) (string, error) {
	if bytes.Equal(got[0].Key, got[1].Key) {
		return fmt.Sprintf("%q has another size or label for %s than for %s", got[0].Key, in.sides[1], in.sides[0]), nil
	}
	found, err := in.ask(ctx, question{Key: got[1].Key}, question{Key: got[0].Key})
	if err != nil {
		return "", err
	}
	for has, lacks := range [2]int{1, 0} {
		if got[has].Key != nil && !found[lacks].Has {
			return fmt.Sprintf("%q is missing for %s (%d samples), but present for %s (%d samples)",
				got[has].Key, in.sides[lacks], got[lacks].Len, in.sides[has], got[has].Len), nil
		}
	}
	return in.contrast(fmt.Sprintf("sample %d", row), strconv.Quote(string(got[0].Key)), strconv.Quote(string(got[1].Key))), nil
}
