package admin

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// render returns the page as headless Chromium has it after a few refreshes, and what the browser logged.
func render(t *testing.T, url string) (page, log string) {
	browser, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	profile, err := os.MkdirTemp("", "shardfeed-chromium-")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(profile) // Not t.TempDir: the browser's children may still be writing.
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + profile, "--enable-logging=stderr", "--virtual-time-budget=2500", "--dump-dom",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var out, errs strings.Builder
	cmd := exec.CommandContext(ctx, browser, append(flags, url)...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &errs, 10*time.Second
	if err := cmd.Run(); err != nil {
		if strings.Contains(errs.String(), "No usable sandbox") {
			t.Skip("chromium has no sandbox for this user")
		}
		t.Fatalf("%v\n%s", err, errs.String())
	}
	return out.String(), errs.String()
}

func TestTheDashboardDraws256RanksWithHostileNames(t *testing.T) {
	s := listen(t, Config{})
	s.Ready(cluster(32))
	page, log := render(t, s.URL)
	if strings.Contains(log, ":CONSOLE") {
		t.Errorf("the page logged an error or broke its policy:\n%s", log)
	}
	for text, want := range map[string]int{
		"Live from":                       1,
		"rank 3 waits 50% of the time":    1,
		`title="Rank `:                    256,
		`class="square level3 straggler"`: 1,
		`<tr class="straggler">`:          1,
		`<path class="line" d="M`:         3,
		">32,000<":                        1,
		"5 GB of 8 GB":                    32,
		">lost<":                          1,
		`<code>&lt;img src=x onerror=alert(1)&gt;"'&lt;/td&gt;&lt;script&gt;alert(2)&lt;/script&gt;\u{202e}\u{1b}</code>`: 20,
		"\u202e":    0,
		"NaN":       0,
		"undefined": 0,
	} {
		if got := strings.Count(page, text); got != want {
			t.Errorf("%q stands %d times on the page, want %d", text, got, want)
		}
	}
	if strings.Contains(page, `<img src="x"`) {
		t.Error("a name became an element")
	}
}
