package status

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardfeed/shardfeed/coordinator"
)

// WriteTable writes a judged status for a terminal. The verdict comes first, where a short screen shows it.
func (s Status) WriteTable(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	writeVerdict(w, s.Verdict)
	writeMembers(w, s.Members)
	for i, job := range s.Jobs {
		writeJob(w, job)
		if len(s.Verdicts) > 1 {
			writeVerdict(w, s.Verdicts[i])
		}
	}
	return w.Flush()
}

func writeVerdict(w io.Writer, v Verdict) {
	for _, line := range []string{v.Summary, v.Reason, v.Remedy} {
		if line != "" {
			fmt.Fprintln(w, line)
		}
	}
}

func writeMembers(w io.Writer, members []Member) {
	fmt.Fprintln(w, "\nMEMBER\tADDRESS\tSTATE\tVERSION\tUP\tTHREADS\tCACHE\tSTREAMS\tSAMPLES/S")
	var problems, bad []string
	for _, m := range members {
		fmt.Fprintf(w, "%s\t%s\t%s\t", Plain(m.Name), cmp.Or(m.Addr, "-"), m.State())
		if m.Report == nil {
			fmt.Fprintln(w, "-\t-\t-\t-\t-\t-")
			continue
		}
		fmt.Fprintf(w, "%s\t%v\t%d (%s)\t%s of %s\t%d\t%s\n", Plain(m.Version), time.Since(m.Started).Round(time.Second),
			m.Threads, Plain(m.CPU), humanize.Bytes(uint64(m.Cache.Bytes)), humanize.Bytes(uint64(m.Cache.Budget)),
			len(m.Streams), humanize.Comma(int64(m.Recent.Samples)))
		for _, problem := range m.Problems {
			problems = append(problems, Plain(m.Name)+": "+Plain(problem))
		}
		if n := len(m.Produce.RecentBad); n > 0 {
			last := m.Produce.RecentBad[n-1]
			bad = append(bad, Plain(m.Name)+": "+Plain(last.Path)+": "+Plain(last.Reason))
		}
	}
	writeList(w, "Problems", problems)
	writeList(w, "The latest unreadable file", bad)
}

func writeList(w io.Writer, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(w, "\n%s:\n  %s\n", title, strings.Join(lines, "\n  "))
	}
}

func writeJob(w io.Writer, job coordinator.Job) {
	title := "Loader without a job"
	if job.Job != "" {
		title = fmt.Sprintf("Job %s, loader %q", Plain(job.Job), job.Name)
	}
	fmt.Fprintf(w, "\n%s, world size %d\nRANK\tHOST\tSHARD\tEPOCH\tSTEP\tWAIT\n", title, job.WorldSize)
	for _, r := range job.Ranks {
		rank := strconv.Itoa(r.Rank)
		if r.Rank == coordinator.AutoRank {
			rank = "auto"
		}
		if r.Meeting {
			fmt.Fprintf(w, "%s\t%s\t-\t-\tmeeting\t-\n", rank, Plain(r.Daemon))
			continue
		}
		fmt.Fprintf(w, "%s\t%s\t%s samples\t%d\t%d of %d\t%.0f%%\n",
			rank, Plain(r.Daemon), humanize.Comma(int64(r.Shard)), r.Epoch, r.Step, r.Steps, 100*r.Wait)
	}
	if r := job.Straggler; r != nil {
		fmt.Fprintf(w, "The straggler is rank %d on %s.\n", r.Rank, Plain(r.Daemon))
	}
}

// Plain quotes a name that holds anything which a terminal would act on.
func Plain(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) || r == '\uFFFD' }) {
		return strconv.Quote(name)
	}
	return name
}
