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

// WriteTable writes the status for a terminal.
func (s Status) WriteTable(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "MEMBER\tADDRESS\tSTATE\tVERSION\tUP\tTHREADS\tCACHE\tSTREAMS")
	var problems []string
	for _, m := range s.Members {
		fmt.Fprintf(w, "%s\t%s\t", Plain(m.Name), cmp.Or(m.Addr, "-"))
		switch {
		case m.Report != nil:
			fmt.Fprintf(w, "ready\t%s\t%v\t%d (%s)\t%s of %s\t%d\n", m.Version, time.Since(m.Started).Round(time.Second), m.Threads, m.CPU,
				humanize.Bytes(uint64(m.Cache.Bytes)), humanize.Bytes(uint64(m.Cache.Budget)), len(m.Streams))
			for _, problem := range m.Problems {
				problems = append(problems, Plain(m.Name+": "+problem))
			}
		case m.Alive:
			fmt.Fprintln(w, "silent\t-\t-\t-\t-\t-")
		default:
			fmt.Fprintln(w, "lost\t-\t-\t-\t-\t-")
		}
	}
	if len(problems) > 0 {
		fmt.Fprintf(w, "\nProblems:\n  %s\n", strings.Join(problems, "\n  "))
	}
	if len(s.Jobs) == 0 {
		fmt.Fprintln(w, "\nNo loaders are open.")
	}
	for _, job := range s.Jobs {
		writeJob(w, job)
	}
	return w.Flush()
}

func writeJob(w io.Writer, job coordinator.Job) {
	title := "Loader without a job"
	if job.Job != "" {
		title = fmt.Sprintf("Job %s, loader %q", Plain(job.Job), job.Name)
	}
	fmt.Fprintf(w, "\n%s, world size %d\nRANK\tHOST\tSHARD\tEPOCH\tSTEP\tWAIT\n", title, job.WorldSize)
	for _, r := range job.Ranks {
		if r.Meeting {
			fmt.Fprintf(w, "%d\t%s\t-\t-\tmeeting\t-\n", r.Rank, Plain(r.Daemon))
			continue
		}
		fmt.Fprintf(w, "%d\t%s\t%s samples\t%d\t%d of %d\t%.0f%%\n",
			r.Rank, Plain(r.Daemon), humanize.Comma(int64(r.Shard)), r.Epoch, r.Step, r.Steps, 100*r.Wait)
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
